package dev.ratelimit.internal.billing;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * The bill, as a pure function of segments and grants.
 *
 * <p>Segments are taken in order. Each takes from the allowance, then from the grants that were valid at its start, then from overage
 * up to the cap, and the rest is excess. With 30 of the allowance left, a grant of 50 and {@code overage 5}, a segment of 90 is paid as
 * 30, 50 and 5, with 5 of excess. If a refund later makes that segment 70, the split is simply worked out again. So nothing is ever
 * undone, and the order in which the facts arrived doesn't matter.
 *
 * @param periods one for each period that was given
 * @param credit the grants with what is left of each, in the order of spending
 */
record Split(List<Result> periods, List<Credit> credit) {
    /** {@code creditLeft} is as of the period's end, or for a running one as of now. */
    record Result(Figures figures, long creditLeft) {}

    static Split of(List<Period> periods, List<Credit> grants, long nowMicros) {
        List<Credit> credit = new ArrayList<>(grants);
        credit.sort(Credit.SPENDING_ORDER);
        List<Result> results = new ArrayList<>(periods.size());
        Moment now = new Moment(nowMicros, Long.MAX_VALUE);
        for (Period period : periods) {
            Figures figures = period.fixed.copy();
            long[] units = new long[period.segments.size()];
            long takenBack = 0;
            for (int i = units.length - 1; i >= 0; i--) {
                long net = period.segments.get(i).used - takenBack;
                units[i] = Math.max(0, net);
                takenBack = Math.max(0, -net);
            }
            takeBack(takenBack, figures, credit);
            for (int i = 0; i < units.length; i++) {
                spend(units[i], period.segments.get(i), figures, credit);
            }
            long left = creditAt(now.isBefore(period.close()) ? now : period.close(), credit);
            results.add(
                    new Result(figures, period.fixedCreditLeft == Period.NOT_FIXED ? left : period.fixedCreditLeft));
        }
        return new Split(results, credit);
    }

    Result last() {
        return periods.get(periods.size() - 1);
    }

    static long creditAt(Moment moment, List<Credit> credit) {
        return credit.stream()
                .filter(grant -> grant.isValidAt(moment))
                .mapToLong(Credit::left)
                .sum();
    }

    private static void spend(long units, Segment segment, Figures figures, List<Credit> credit) {
        if (units > 0 || figures.used() == 0) {
            figures.allowance = segment.terms.allowance();
            figures.plan = segment.terms.plan();
        }
        if (units == 0) {
            return;
        }
        figures.days.merge(segment.epochDay, units, Long::sum);
        long allowed = Math.min(units, Math.max(0, segment.terms.allowance() - figures.allowanceUsed));
        figures.allowanceUsed += allowed;
        long owed = units - allowed;
        for (int i = 0; owed > 0 && i < credit.size(); i++) {
            Credit grant = credit.get(i);
            if (grant.left() > 0 && grant.isValidAt(segment.start)) {
                long drawn = Math.min(owed, grant.left());
                credit.set(i, grant.leaving(grant.left() - drawn, segment.start.micros()));
                figures.creditUsed += drawn;
                owed -= drawn;
            }
        }
        long overage = Math.min(owed, Math.max(0, segment.terms.overageCap() - figures.overage));
        figures.overage += overage;
        figures.excess += owed - overage;
    }

    /** For a correction that reaches into use with no segment, such as an import's. The dearest units go first. */
    private static void takeBack(long units, Figures figures, List<Credit> credit) {
        long left = Math.min(units, figures.used());
        for (long days = left; days > 0; ) {
            Map.Entry<Long, Long> latest = figures.days.pollLastEntry();
            if (latest.getValue() > days) {
                figures.days.put(latest.getKey(), latest.getValue() - days);
            }
            days -= latest.getValue();
        }
        long excess = Math.min(left, figures.excess);
        long overage = Math.min(left - excess, figures.overage);
        long drawn = Math.min(left - excess - overage, figures.creditUsed);
        figures.excess -= excess;
        figures.overage -= overage;
        figures.creditUsed -= drawn;
        figures.allowanceUsed -= left - excess - overage - drawn;
        for (int i = credit.size() - 1; drawn > 0 && i >= 0; i--) {
            Credit grant = credit.get(i);
            long restored = grant.revoked().equals(Moment.NEVER) ? Math.min(drawn, grant.units() - grant.left()) : 0;
            credit.set(i, grant.leaving(grant.left() + restored, grant.spentAtMicros()));
            drawn -= restored;
        }
    }
}
