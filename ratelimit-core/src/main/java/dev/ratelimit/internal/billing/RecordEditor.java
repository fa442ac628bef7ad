package dev.ratelimit.internal.billing;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.algorithm.BoundedCounter;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.ActiveRule;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One customer's record as of one instant, and all that can happen to it. It knows no store. */
final class RecordEditor {
    static final int MAX_OPEN_GRANTS = 100;
    static final int MAX_KEPT_GRANTS = 1_000;
    static final int MAX_ADJUSTMENTS = 1_000;
    private static final String REFUND_ID = "late-refund-";
    private static final int MAX_MARKS = 256;
    private static final int MAX_SEGMENTS_OF_MARK = 64;

    final CustomerRecord record;
    final Timeline timeline;
    final long now;
    /** What a plain rule had counted. It goes into the customer's first period. */
    long usedBeforeBilling;

    /** The wallets of format 1 to delete once the record is written. */
    final List<WalletImport.Found> importedWallets = new ArrayList<>(0);

    private final long keepMicros;
    // Refunds that came after their period was final.
    private long lateRefunds;

    /** {@code counter} is the record's, and is null if it has none. */
    RecordEditor(CustomerRecord record, @Nullable BoundedCounter counter, LedgerSettings settings, long nowMicros) {
        this.record = record;

        this.keepMicros = settings.keepMicros();
        // A store's clock can step back, as in a failover.
        this.now = Math.max(nowMicros, record.updatedAtMicros);
        this.timeline = new Timeline(record, settings.zone(), now);
        if (counter != null) {
            Counters.absorb(counter, record, timeline);
        }
        timeline.fixThePast();
        forgetTheOld();
    }

    void forgetTheOld() {
        long horizon = now - keepMicros;
        long neededFrom = record.open.isEmpty() ? now : record.open.get(0).startMicros;
        record.history.removeIf(period -> period.endMicros <= horizon);
        record.grants.removeIf(grant ->
                grant.closesAtMicros() <= horizon && (grant.left() == 0 || grant.closesAtMicros() < neededFrom));
        if (!record.revocations.isEmpty()) {
            record.revocations
                    .keySet()
                    .retainAll(record.grants.stream().map(Credit::number).collect(Collectors.toSet()));
        }
        record.adjustments.values().removeIf(atMicros -> atMicros <= horizon);
        record.marks.values().stream()
                .filter(mark -> mark.atMicros() + 2 * Limit.DAY_MICROS < now)
                .forEach(mark -> mark.segments().clear());
        while (record.marks.size() > MAX_MARKS) {
            record.marks.remove(Collections.min(
                            record.marks.entrySet(),
                            Comparator.comparingLong(mark -> mark.getValue().atMicros()))
                    .getKey());
        }
    }

    Split split() {
        return Split.of(record.open, record.grants, now);
    }

    /** Until when the store must keep the record. */
    long keepUntilMicros(Split split) {
        long last = Stream.concat(record.history.stream(), record.open.stream())
                .mapToLong(period -> period.endMicros)
                .reduce(now, Math::max);
        return split.credit().stream().mapToLong(Credit::closesAtMicros).reduce(last, Math::max) + keepMicros;
    }

    /** Takes in what a call at that time said of the terms, and gives those that applied to it. */
    Terms learn(StatedTerms stated, ActiveRule rule, long atMicros) {
        Terms terms = stated.over(timeline.termsAt(atMicros), rule);
        timeline.learn(terms, stated.knowsAnchor(), atMicros);
        if (usedBeforeBilling > 0) {
            Figures fixed = timeline.running().fixed;
            fixed.allowanceUsed += usedBeforeBilling;
            fixed.allowance = terms.allowance();
            fixed.plan = terms.plan();
            fixed.days.merge(timeline.epochDayOf(now), usedBeforeBilling, Long::sum);
            usedBeforeBilling = 0;
        }
        return terms;
    }

    /** Gives false if the source has been booked up to that position already. */
    boolean advance(long source, long position) {
        CustomerRecord.Mark known = record.marks.get(source);
        if (known != null && known.position() >= position) {
            return false;
        }
        record.marks.put(
                source, new CustomerRecord.Mark(position, now, known != null ? known.segments() : new TreeMap<>()));
        return true;
    }

    /** Adds to the segment in which a call was admitted. What is too late for that goes to the running period. */
    void add(JournalEntry entry, JournalEntry.Use use, ActiveRule rule, long atMicros) {
        CustomerRecord.Mark ofFirst =
                use.first() == null ? null : record.marks.get(use.first().source());
        Map.Entry<Long, Long> placed = ofFirst == null || use.first() == null
                ? null
                : ofFirst.segments().floorEntry(use.first().position());
        Segment segment = timeline.find(placed != null ? placed.getValue() : use.segment());
        if (segment == null) {
            long at = Math.min(atMicros, now);
            segment = timeline.segmentAt(at, learn(use.terms(), rule, at));
        }
        if (segment == null && use.units() < 0) {
            lateRefunds -= use.units();
            return;
        }
        segment = segment != null ? segment : timeline.current();
        segment.used += use.units();
        NavigableMap<Long, Long> places =
                requireNonNull(record.marks.get(entry.source())).segments();
        if (use.segment() == JournalEntry.SERVED_ALONE
                && use.first() == null
                && (places.isEmpty() || places.lastEntry().getValue() != segment.id())) {
            places.put(entry.position(), segment.id());
            if (places.size() > MAX_SEGMENTS_OF_MARK) {
                places.pollFirstEntry();
            }
        }
    }

    /** Leaves of a run only what its writer was told of, and shuts out whatever is still on its way. */
    void correct(JournalEntry.Correction correction) {
        for (CustomerRecord.RunSum sum : List.copyOf(record.runs)) {
            BoundedCounter.Entry entry = sum.entry();
            if (entry.writer() == correction.writer()) {
                record.runs.remove(sum);
                long unanswered = entry.used() - correction.answered().getOrDefault(sum.segment(), 0L);
                if (entry.run() == correction.run() && sum.segment() >= correction.fromSegment() && unanswered != 0) {
                    Segment segment = timeline.find(sum.segment());
                    segment = segment != null
                            ? segment
                            : timeline.segmentAt(
                                    Math.min(sum.segment(), now), requireNonNull(timeline.termsAt(sum.segment())));
                    if (segment == null && unanswered > 0) {
                        lateRefunds += unanswered;
                    } else {
                        (segment != null ? segment : timeline.current()).used -= unanswered;
                    }
                }
            }
        }
        record.runs.add(Counters.fence(correction.writer(), now));
    }

    /** A final statement never changes, so its refunds come off the running period's use. What that doesn't cover becomes credit. */
    void payLateRefunds() {
        if (lateRefunds == 0) {
            return;
        }
        long taken = Math.min(lateRefunds, usedSoFar());
        if (taken > 0) {
            addApart(-taken);
        }
        if (lateRefunds > taken) {
            credit(lateRefunds - taken);
        }
        lateRefunds = 0;
    }

    /** One grant for each period, so that many refunds can't take the places of those that the customer buys. */
    private void credit(long units) {
        Moment since = timeline.running().segments.get(0).start;
        Credit known = record.grants.stream()
                .filter(grant -> grant.id().startsWith(REFUND_ID)
                        && since.isBefore(grant.granted())
                        && grant.revoked().equals(Moment.NEVER))
                .findFirst()
                .orElse(null);
        if (known != null) {
            record.grants.set(record.grants.indexOf(known), known.plus(units));
        } else {
            Moment moment = timeline.momentAt(now);
            record.grants.add(Credit.of(REFUND_ID + moment.serial(), units, moment, Moment.NEVER_MICROS));
        }
    }

    /** In the running period. */
    private long usedSoFar() {
        timeline.current();
        return split().last().figures().used();
    }

    /** In a segment of its own, since negative units must take back no later use. */
    private void addApart(long units) {
        Terms terms = timeline.current().terms;
        Period running = timeline.running();
        timeline.insert(running, now, terms).used = units;
        timeline.insert(running, now, terms);
    }

    List<Credit> openGrants() {
        Moment moment = new Moment(now, Long.MAX_VALUE);
        return split().credit().stream()
                .filter(grant -> grant.left() > 0 && grant.isValidAt(moment))
                .toList();
    }

    private static @Nullable Credit named(String id, List<Credit> grants) {
        long number = Names.numberOf(id);
        return grants.stream()
                .filter(grant -> grant.isNamed(id, number))
                .findFirst()
                .orElse(null);
    }

    boolean grant(String id, long units, long expiresAtMicros) {
        Credit known = named(id, record.grants);
        if (known != null && known.units() != units) {
            throw new InvalidSettingException(
                    "id: " + Text.quote(id) + " has been granted with other units than " + units + ".",
                    "Give each grant an id of its own.");
        }
        if (known != null) {
            return false;
        }
        if (expiresAtMicros <= now) {
            throw new InvalidSettingException("expiresAt: It is in the past.", "Give a later time, or none.");
        }
        if (openGrants().size() >= MAX_OPEN_GRANTS) {
            throw new InvalidSettingException(
                    "The customer has " + MAX_OPEN_GRANTS + " open grants, which is the most.",
                    "Revoke some, and grant their sum as one.");
        }
        if (record.grants.size() >= MAX_KEPT_GRANTS) {
            throw new InvalidSettingException(
                    "The customer has " + MAX_KEPT_GRANTS + " grants on record, which is the most.",
                    "Grant more at a time, or shorten ratelimit.billing.keep, after which a closed one is forgotten.");
        }
        record.grants.add(Credit.of(id, units, timeline.momentAt(now), expiresAtMicros));
        return true;
    }

    /** Gives what was left, less what running calls have reserved of it, since they may still spend that. A repeat gives the same. */
    long revoke(String id) {
        Credit known = named(id, record.grants);
        if (known == null || !known.revoked().equals(Moment.NEVER)) {
            return known == null ? 0 : record.revocations.getOrDefault(known.number(), 0L);
        }
        long reserved = Counters.reservedIn(record, now);
        Segment current = reserved == 0 ? null : timeline.current();
        Optional.ofNullable(current).ifPresent(segment -> segment.used += reserved);
        Credit open = named(id, openGrants());
        Optional.ofNullable(current).ifPresent(segment -> segment.used -= reserved);
        record.grants.set(record.grants.indexOf(known), known.revokedAt(timeline.momentAt(now)));
        long left = open == null ? 0 : open.left();
        record.revocations.put(known.number(), left);
        return left;
    }

    boolean hasAdjustment(String id) {
        return record.adjustments.containsKey(Names.numberOf(id));
    }

    /** Call {@link #learn} first. */
    boolean adjust(String id, long units) {
        if (hasAdjustment(id)) {
            return false;
        }
        long used = usedSoFar();
        if (used + units < 0) {
            throw new InvalidSettingException(
                    "units: " + units + " would take back more than the " + used + " that the running period has.",
                    "Take back less. To refund use in an earlier period, grant credit.");
        }
        if (record.adjustments.size() >= MAX_ADJUSTMENTS) {
            throw new InvalidSettingException(
                    "The customer has " + MAX_ADJUSTMENTS + " corrections on record, which is the most.",
                    "Correct more at a time, or shorten ratelimit.billing.keep, after which one is forgotten.");
        }
        record.adjustments.put(Names.numberOf(id), now);
        timeline.running().adjusted += units;
        addApart(units);
        return true;
    }

    /** Call {@link #learn} first. A repeat finds nothing to close, and gives the same period. */
    Period closePeriod() {
        timeline.current();
        Period running = timeline.running();
        Period before = record.open.size() < 2 ? null : record.open.get(record.open.size() - 2);
        if (before != null
                && before.endMicros == running.startMicros
                && Math.abs(before.cut.micros() - before.endMicros) <= 1
                && split().last().figures().used() == 0) {
            return before;
        }
        if (record.open.size() >= Timeline.MAX_OPEN_PERIODS) {
            throw new InvalidSettingException(
                    "The customer has had " + Timeline.MAX_OPEN_PERIODS + " periods within an hour, which is the most.",
                    "Try again later.");
        }
        // Two periods with one start would have one id.
        running.moveEnd(Math.max(now, running.startMicros + 1), now);
        running.cut = timeline.momentAt(now);
        return running;
    }
}
