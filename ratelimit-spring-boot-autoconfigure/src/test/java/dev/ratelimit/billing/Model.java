package dev.ratelimit.billing;

import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One customer's billing as the manual tells it, with no thought of speed or storage. */
final class Model {

    static final long UNLIMITED = Long.MAX_VALUE;
    private static final Duration GRACE = Duration.ofHours(1);

    /** Periods are of {@code length} {@code unit}s. */
    record Plan(String name, long allowance, long overage, int length, ChronoUnit unit) {}

    static final class Grant {
        long units;
        Instant expiresAt;
        int from;
        int until = Integer.MAX_VALUE;
        long takenBack;
        long left;
    }

    static final class Use {
        int order;
        Instant at;
        Plan plan;
        Term term;
        long cost;
    }

    static final class Term {
        final Instant start;
        Instant end;
        Instant endedAt = Instant.MIN;
        final List<Use> uses = new ArrayList<>();
        long allowance;
        long allowanceUsed;
        long creditUsed;
        long overage;
        long excess;

        Term(Instant start, Instant end) {
            this.start = start;
            this.end = end;
        }

        long used() {
            return allowanceUsed + creditUsed + overage + excess;
        }
    }

    private final ZoneId zone;
    private final Clock clock;
    final List<Term> terms = new ArrayList<>();
    // In the order of granting.
    final Map<String, Grant> grants = new LinkedHashMap<>();
    private @Nullable Plan lastPlan;
    private @Nullable Instant lastAnchor;
    private int events;

    Model(ZoneId zone, Clock clock) {
        this.zone = zone;
        this.clock = clock;
    }

    /** Counts up from a period that began long ago. */
    private Term periodOf(Plan plan, @Nullable Instant anchor) {
        ZonedDateTime first =
                anchor != null ? anchor.atZone(zone) : LocalDate.of(2029, 1, 1).atStartOfDay(zone);
        for (int nth = -40; ; nth++) {
            Instant end = first.plus((nth + 1L) * plan.length(), plan.unit()).toInstant();
            if (end.isAfter(clock.instant())) {
                return new Term(
                        first.plus((long) nth * plan.length(), plan.unit()).toInstant(), end);
            }
        }
    }

    @Nullable
    Term running() {
        return terms.isEmpty() || !terms.get(terms.size() - 1).end.isAfter(clock.instant())
                ? null
                : terms.get(terms.size() - 1);
    }

    /** Whatever is written for a customer who has called begins their next period, if the last has ended. */
    private void begin() {
        if (running() == null && lastPlan != null) {
            Term fresh = periodOf(lastPlan, lastAnchor);
            Instant lastEnd = terms.isEmpty() ? Instant.MIN : terms.get(terms.size() - 1).end;
            terms.add(new Term(lastEnd.isAfter(fresh.start) ? lastEnd : fresh.start, fresh.end));
        }
    }

    private Stream<Grant> validAt(int order, Instant at) {
        return grants.values().stream()
                .filter(grant -> grant.from < order && order < grant.until && grant.expiresAt.isAfter(at));
    }

    long creditLeft() {
        return validAt(events + 1, clock.instant())
                .mapToLong(grant -> grant.left)
                .sum();
    }

    long remaining() {
        return Math.max(0, lastPlan.allowance() - running().allowanceUsed) + creditLeft();
    }

    private void learn(Plan plan, @Nullable Instant anchor) {
        Term term = running();
        Term fresh = periodOf(plan, anchor);
        if (term != null
                && anchor != null
                && !anchor.equals(lastAnchor)
                && anchor.isAfter(term.start)
                && !anchor.isAfter(clock.instant())) {
            term.end = anchor;
            term.endedAt = clock.instant();
        } else if (term != null
                && (plan.length() != lastPlan.length() || plan.unit() != lastPlan.unit())
                && !(fresh.end.isAfter(term.end) && fresh.start.isAfter(term.start))) {
            term.end = fresh.end;
        }
        lastPlan = plan;
        lastAnchor = anchor;
        begin();
    }

    /** Null if it is refused. {@code anchor} is null if the resolver throws, and empty for the calendar. */
    @Nullable
    Use request(Plan plan, @Nullable Optional<Instant> anchor, long cost) {
        learn(plan, anchor == null ? lastAnchor : anchor.orElse(null));
        boolean isCapped = plan.allowance() != UNLIMITED && plan.overage() != UNLIMITED;
        return isCapped && cost > remaining() + Math.max(0, plan.overage() - running().overage) ? null : use(cost);
    }

    private Use use(long cost) {
        Use use = new Use();
        use.order = ++events;
        use.at = clock.instant();
        use.plan = lastPlan;
        use.term = running();
        use.cost = cost;
        running().uses.add(use);
        payAllAgain();
        return use;
    }

    void settle(Use use, long actual) {
        if (actual != use.cost) {
            begin();
        }
        if (!isFinal(use.term)) {
            use.cost = actual;
            payAllAgain();
        } else if (actual > use.cost) {
            use(actual - use.cost);
        } else if (actual < use.cost) {
            refundLate(use.cost - actual);
        }
    }

    private void refundLate(long units) {
        long taken = Math.min(units, running().used());
        use(-taken);
        if (units > taken) {
            String id = "refund " + terms.size();
            grant(id, 0, Instant.MAX);
            grants.get(id).units += units - taken;
            payAllAgain();
        }
    }

    /** As if each call had cost its final amount from the start. */
    private void payAllAgain() {
        grants.values().forEach(grant -> grant.left = grant.units);
        for (Term term : terms) {
            term.allowanceUsed = 0;
            term.creditUsed = 0;
            term.overage = 0;
            term.excess = 0;
            // A negative cost takes back the latest units before it.
            List<Use> units = new ArrayList<>();
            for (Use use : term.uses) {
                LongStream.range(0, use.cost).forEach(unit -> units.add(use));
                units.subList((int) Math.max(0, units.size() + Math.min(0, use.cost)), units.size())
                        .clear();
            }
            units.forEach(this::payOne);
        }
    }

    private void payOne(Use use) {
        Term term = use.term;
        term.allowance = use.plan.allowance();
        Optional<Grant> credit = validAt(use.order, use.at)
                .filter(grant -> grant.left > 0)
                .min(Comparator.comparing(grant -> grant.expiresAt));
        if (term.allowanceUsed < use.plan.allowance()) {
            term.allowanceUsed++;
        } else if (credit.isPresent()) {
            credit.get().left--;
            term.creditUsed++;
        } else if (term.overage < use.plan.overage()) {
            term.overage++;
        } else {
            term.excess++;
        }
    }

    void grant(String id, long units, Instant expiresAt) {
        Grant grant = new Grant();
        grant.units = units;
        grant.left = units;
        grant.expiresAt = expiresAt;
        grant.from = ++events;
        grants.putIfAbsent(id, grant);
        begin();
    }

    long revoke(String id) {
        Grant grant = grants.get(id);
        long left = validAt(events + 1, clock.instant()).anyMatch(grant::equals) ? grant.left : 0;
        grant.takenBack += left;
        grant.until = Math.min(grant.until, ++events);
        begin();
        return grant.takenBack;
    }

    boolean isFinal(Term term) {
        return !clock.instant().isBefore((term.endedAt.isAfter(term.end) ? term.endedAt : term.end).plus(GRACE));
    }
}
