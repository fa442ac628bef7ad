package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.algorithm.BoundedCounter;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.CounterLevel;
import dev.ratelimit.internal.store.Reading;

/**
 * How a customer stood at the start of the current segment. It is the note in their counter, so each decision's answer has it.
 *
 * @param creditUntilMicros when the first grant expires
 * @param lastGrant changes with each grant
 * @param revision the record's
 */
record Balance(
        long periodStartMicros,
        long periodEndMicros,
        long allowance,
        long overageCap,
        long allowanceUsed,
        long creditUsed,
        long overage,
        long creditLeft,
        long creditUntilMicros,
        long lastGrant,
        long revision) {
    static Balance in(BoundedCounter counter) {
        return new Balance(
                counter.note(0),
                counter.note(1),
                counter.note(2),
                counter.note(3),
                counter.note(4),
                counter.note(5),
                counter.note(6),
                counter.note(7),
                counter.note(8),
                counter.note(9),
                counter.note(10));
    }

    long[] note() {
        return new long[] {
            periodStartMicros,
            periodEndMicros,
            allowance,
            overageCap,
            allowanceUsed,
            creditUsed,
            overage,
            creditLeft,
            creditUntilMicros,
            lastGrant,
            revision
        };
    }

    long allowanceLeft() {
        return Math.max(0, allowance - allowanceUsed);
    }

    /** What headers show. Overage is no quota. */
    long quota() {
        return allowanceLeft() + creditLeft;
    }

    long ceiling() {
        return quota() + Math.max(0, overageCap - overage);
    }

    /** The answer to a call, once the segment has taken so many units, reservations included. */
    Reading reading(boolean fits, long cost, long used, long reserved, long nowMicros) {
        long taken = used + reserved;
        long remaining = Math.max(0, quota() - taken);
        long size = allowanceUsed + creditUsed + quota();
        boolean never = !fits
                && cost
                        > Math.min(
                                Limit.MAX_COUNT,
                                allowance
                                        + overageCap
                                        + Math.min(creditLeft, remaining + Math.min(reserved, creditLeft)));
        // A reservation may be settled for less at any moment.
        boolean waitsForOthers = !fits && used + Math.max(1, cost) <= ceiling();
        long waitMicros = waitsForOthers ? Limit.SECOND_MICROS : Math.max(1, periodEndMicros - nowMicros);
        return new Reading(
                fits ? Reading.Fit.NOW : never ? Reading.Fit.NEVER : Reading.Fit.LATER,
                allowance,
                allowance,
                remaining,
                never ? 0 : waitMicros,
                periodEndMicros,
                0,
                0,
                new CounterLevel(
                        size - remaining, size, Math.max(0, taken - quota()), periodStartMicros * 31 + lastGrant));
    }
}
