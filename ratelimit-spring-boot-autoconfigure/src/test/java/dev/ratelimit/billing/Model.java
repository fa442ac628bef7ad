package dev.ratelimit.billing;

import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.time.temporal.ChronoUnit;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One customer's billing as the manual tells it, with no thought of speed or storage. */
final class Model {

    static final long UNLIMITED = Long.MAX_VALUE;
    private static final Duration GRACE = Duration.ofHours(1);

    /** Periods are of {@code length} {@code unit}s. */
    record Plan(String name, long allowance, long overage, int length, ChronoUnit unit) {}

    static final class Grant {
        final long units;
        final Instant expiresAt;
        long left;
        boolean revoked;

        Grant(long units, Instant expiresAt) {
            this.units = units;
            this.expiresAt = expiresAt;
            this.left = units;
        }
    }

    static final class Term {
        final Instant start;
        Instant end;
        long allowance;
        // Each unit is its payer: the text "allowance" or "overage", or a grant.
        final List<Object> units = new ArrayList<>();

        Term(Instant start, Instant end) {
            this.start = start;
            this.end = end;
        }

        long paidBy(Object payer) {
            return units.stream().filter(payer::equals).count();
        }

        long creditUsed() {
            return units.stream().filter(Grant.class::isInstance).count();
        }
    }

    private final ZoneId zone;
    private final Clock clock;
    final List<Term> terms = new ArrayList<>();
    // In the order of granting.
    final Map<String, Grant> grants = new LinkedHashMap<>();
    long revokedUnits;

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

    private Term termFor(Plan plan, @Nullable Instant anchor) {
        Term fresh = periodOf(plan, anchor);
        Instant lastEnd = terms.isEmpty() ? Instant.MIN : terms.get(terms.size() - 1).end;
        Term term = running() != null
                ? running()
                : new Term(lastEnd.isAfter(fresh.start) ? lastEnd : fresh.start, fresh.end);
        term.allowance = term == running() ? term.allowance : plan.allowance();
        return term;
    }

    private Stream<Grant> live() {
        return grants.values().stream().filter(grant -> !grant.revoked && grant.expiresAt.isAfter(clock.instant()));
    }

    long creditLeft() {
        return live().mapToLong(grant -> grant.left).sum();
    }

    long remaining() {
        return Math.max(0, running().allowance - running().paidBy("allowance")) + creditLeft();
    }

    /** The period of each unit, or null if it is refused. {@code anchor} is null if the resolver throws, and empty for the calendar. */
    @Nullable
    Deque<Term> request(Plan plan, @Nullable Optional<Instant> anchor, long cost) {
        Instant known = anchor == null ? null : anchor.orElse(null);
        Term term = termFor(plan, known);
        term.end = anchor == null ? term.end : periodOf(plan, known).end;
        if (plan.allowance() != UNLIMITED && plan.overage() != UNLIMITED) {
            long room = Math.max(0, plan.allowance() - term.paidBy("allowance"))
                    + creditLeft()
                    + Math.max(0, plan.overage() - term.paidBy("overage"));
            if (cost > room) {
                return null;
            }
        }
        term.allowance = plan.allowance();
        Deque<Term> paid = new ArrayDeque<>();
        spend(term, cost, paid);
        return paid;
    }

    private void spend(Term term, long cost, Deque<Term> paid) {
        if (!terms.contains(term)) {
            terms.add(term);
        }
        for (long i = 0; i < cost; i++) {
            Object payer = term.paidBy("allowance") < term.allowance
                    ? "allowance"
                    : live().filter(grant -> grant.left > 0)
                            .min(Comparator.comparing(grant -> grant.expiresAt))
                            .<Object>map(grant -> grant)
                            .orElse("overage");
            if (payer instanceof Grant grant) {
                grant.left--;
            }
            term.units.add(payer);
            paid.push(term);
        }
    }

    /** The plan and the anchor are those that the request had. */
    void settle(Deque<Term> paid, long actual, Plan plan, @Nullable Instant anchor) {
        if (actual > paid.size()) {
            spend(termFor(plan, anchor), actual - paid.size(), paid);
        }
        while (paid.size() > actual) {
            Term term = paid.pop();
            if (!isFinal(term)) {
                if (term.units.remove(term.units.size() - 1) instanceof Grant grant) {
                    revokedUnits += grant.revoked ? 1 : 0;
                    grant.left += grant.revoked ? 0 : 1;
                }
            }
        }
    }

    long revoke(String id) {
        Grant grant = grants.get(id);
        if (live().noneMatch(grant::equals)) {
            return 0;
        }
        long left = grant.left;
        grant.left = 0;
        grant.revoked = true;
        revokedUnits += left;
        return left;
    }

    long expiredUnits() {
        return grants.values().stream().mapToLong(grant -> grant.left).sum() - creditLeft();
    }

    boolean isFinal(Term term) {
        return !clock.instant().isBefore(term.end.plus(GRACE));
    }
}
