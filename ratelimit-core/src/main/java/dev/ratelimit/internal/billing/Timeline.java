package dev.ratelimit.internal.billing;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.Limit;
import java.time.LocalDate;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Finds the period and the segment that a moment belongs to in a customer's record, and makes them where they are missing. */
final class Timeline {
    private static final int MAX_SEGMENTS = 400;
    // Bounds what a resolver can do that gives a new anchor with every call.
    static final int MAX_OPEN_PERIODS = 24;
    // An application that writes "now" as the anchor may be this far ahead of the store.
    private static final long ANCHOR_LEAD_MICROS = 5 * Limit.SECOND_MICROS;

    private final CustomerRecord record;
    private final ZoneId zone;
    private final long now;

    Timeline(CustomerRecord record, ZoneId zone, long now) {
        this.record = record;
        this.zone = zone;
        this.now = now;
    }

    /** Serials follow the clock, so that a record which is made anew repeats none. */
    Moment momentAt(long micros) {
        record.lastSerial = Math.max(record.lastSerial + 1, now);
        return new Moment(micros, record.lastSerial);
    }

    long epochDayOf(long micros) {
        return LocalDate.ofInstant(Moment.instantOf(micros), zone).toEpochDay();
    }

    /** The terms that were in force then, as far as the record tells. */
    @Nullable
    Terms termsAt(long micros) {
        Terms found = null;
        for (Period period : record.open) {
            for (Segment segment : period.segments) {
                found = found == null || segment.start.micros() <= micros ? segment.terms : found;
            }
        }
        return found == null || micros >= record.termsSinceMicros ? record.terms : found;
    }

    /** Makes these the last known terms, unless later ones are known. */
    void learn(Terms terms, boolean knowsAnchor, long atMicros) {
        Terms before = record.terms;
        if (atMicros < record.termsSinceMicros || terms.equals(before)) {
            record.isAnchorGuessed &= !knowsAnchor || atMicros < record.termsSinceMicros;
            return;
        }
        Period running = record.open.isEmpty() ? null : record.open.get(record.open.size() - 1);
        if (before != null
                && running != null
                && running.startMicros <= atMicros
                && atMicros < running.close().micros()) {
            Terms.Span span = terms.periodAt(atMicros, zone);
            long anchor = terms.anchorMicros();
            boolean isNewAnchor = anchor != before.anchorMicros()
                    && !(record.isAnchorGuessed && span.endMicros() == running.endMicros);
            if (isNewAnchor
                    && anchor > running.startMicros
                    && anchor < Math.min(running.endMicros, atMicros + ANCHOR_LEAD_MICROS)
                    && record.open.size() < MAX_OPEN_PERIODS) {
                running.moveEnd(anchor, now);
                running.cut = anchor <= atMicros ? momentAt(atMicros) : Moment.NEVER;
            } else if (terms.periodMicros() != before.periodMicros()
                    && (span.endMicros() <= running.endMicros || span.startMicros() <= running.startMicros)) {
                running.moveEnd(span.endMicros(), now);
            }
        }
        record.terms = terms;
        record.termsSinceMicros = atMicros;
        record.isAnchorGuessed &= !knowsAnchor;
    }

    /** The segment that takes use now. Ask only once there are terms. */
    Segment current() {
        return requireNonNull(segmentAt(now, requireNonNull(record.terms)));
    }

    /** The period of {@link #current()}. */
    Period running() {
        return requireNonNull(periodAt(now, requireNonNull(record.terms)));
    }

    @Nullable
    Segment find(long id) {
        return record.open.stream()
                .flatMap(period -> period.segments.stream())
                .filter(segment -> segment.id() == id)
                .findFirst()
                .orElse(null);
    }

    /** Null if the moment's period is final. */
    @Nullable
    Segment segmentAt(long micros, Terms terms) {
        Period period = periodAt(micros, terms);
        if (period == null) {
            return null;
        }
        Segment before = null;
        for (Segment segment : period.segments) {
            before = segment.start.micros() <= micros ? segment : before;
        }
        return before != null && before.terms.equals(terms) && !hasEnded(before, micros)
                ? before
                : insert(period, micros, terms);
    }

    Segment insert(Period period, long micros, Terms terms) {
        Segment segment = new Segment(momentAt(micros), epochDayOf(micros), terms, 0);
        int place = period.segments.size();
        while (place > 0 && segment.start.isBefore(period.segments.get(place - 1).start)) {
            place--;
        }
        period.segments.add(place, segment);
        return segment;
    }

    private boolean hasEnded(Segment segment, long micros) {
        Moment moment = new Moment(micros, Long.MAX_VALUE);
        return segment.epochDay != epochDayOf(micros)
                || record.grants.stream()
                        .anyMatch(grant -> grant.isValidAt(segment.start) != grant.isValidAt(moment)
                                || (segment.start.isBefore(grant.granted())
                                        && grant.granted().isBefore(moment)));
    }

    /** When the current segment ends if nothing happens. */
    long nextChangeMicros() {
        long tomorrow = Moment.microsOf(
                LocalDate.ofEpochDay(epochDayOf(now) + 1).atStartOfDay(zone).toInstant());
        return Math.min(Math.min(tomorrow, running().endMicros), nextExpiryMicros());
    }

    long nextExpiryMicros() {
        return record.grants.stream()
                .filter(grant -> grant.closesAtMicros() > now)
                .mapToLong(Credit::expiresAtMicros)
                .min()
                .orElse(Moment.NEVER_MICROS);
    }

    private @Nullable Period periodAt(long micros, Terms terms) {
        long earliest = record.history.stream()
                .filter(period -> period.finalAtMicros <= now)
                .mapToLong(period -> period.endMicros)
                .max()
                .orElse(Long.MIN_VALUE);
        if (micros < earliest) {
            return null;
        }
        int place = 0;
        for (; place < record.open.size() && isOver(record.open.get(place), micros, terms); place++) {
            earliest = record.open.get(place).endMicros;
        }
        Period next = place < record.open.size() ? record.open.get(place) : null;
        Terms.Span span = terms.periodAt(Math.max(micros, earliest), zone);
        Period made = new Period(
                Math.max(span.startMicros(), earliest),
                Math.min(span.endMicros(), next == null ? Long.MAX_VALUE : next.startMicros));
        if (next != null && (next.startMicros <= micros || made.startMicros >= made.endMicros)) {
            return next;
        }
        if (made.finalAtMicros <= now) {
            return null;
        }
        record.open.add(place, made);
        return made;
    }

    /** Between a new anchor and the moment when the ledger heard of it, use belongs to the old period unless its call knew better. */
    private static boolean isOver(Period period, long micros, Terms terms) {
        return micros >= period.close().micros()
                || (micros >= period.endMicros && terms.anchorMicros() == period.endMicros);
    }

    /** Splits for good the periods that have become final, and the oldest segments if there are too many. */
    void fixThePast() {
        while (!record.open.isEmpty() && record.open.get(0).finalAtMicros <= now) {
            Period period = record.open.remove(0);
            period.fixedCreditLeft = fix(period, period.segments.size()).creditLeft();
            record.history.add(period);
        }
        int surplus =
                record.open.stream().mapToInt(period -> period.segments.size()).sum() - MAX_SEGMENTS;
        for (int i = 0; surplus > 0 && i < record.open.size(); i++) {
            Period period = record.open.get(i);
            // The counter's segment stays, and so does the one before, which may be a correction.
            int count = Math.min(surplus, period.segments.size() - (i == record.open.size() - 1 ? 2 : 0));
            fix(period, Math.max(0, count));
            surplus -= count;
        }
    }

    private Split.Result fix(Period period, int count) {
        List<Segment> rest = new ArrayList<>(period.segments.subList(count, period.segments.size()));
        period.segments = period.segments.subList(0, count);
        Split split = Split.of(List.of(period), record.grants, now);
        period.fixed = split.last().figures();
        period.segments = rest;
        record.grants = split.credit();
        return split.last();
    }
}
