package dev.ratelimit.internal.adaptive;

import dev.ratelimit.internal.rule.Limit;

/**
 * How long the calls take that hold a pool's places. Of nine calls of 5 ms and one of 500 ms, the mean is 55 ms, but
 * the slow one does most of the holding, so here they count as 459 ms. A shorter sample would see only quick calls after the
 * limit has risen, and only slow ones a moment later. Guarded by its pool's lock.
 */
final class SlowCalls {
    // So that one long stream doesn't slow every reaction.
    private static final double MAX_MICROS = Limit.SECOND_MICROS;
    private static final double REMEMBERED_PART = 0.7;
    private static final double CALLS_IN_A_ROW = 2;

    private double sumMicros;
    private double sumOfSquares;
    private double earlierMicros;

    void add(long micros) {
        sumMicros += (double) micros;
        sumOfSquares += (double) micros * (double) micros;
    }

    /** How long a sample must last. */
    double spanMicros() {
        // The mean time of a call, in which each counts as much as it took.
        double callMicros = sumOfSquares / Math.max(1, sumMicros);
        return Math.min(MAX_MICROS, Math.max(earlierMicros, CALLS_IN_A_ROW * callMicros));
    }

    /** The next sample may not have seen a slow call end yet. */
    void remember() {
        earlierMicros = REMEMBERED_PART * spanMicros();
    }

    void restart() {
        sumMicros = 0;
        sumOfSquares = 0;
    }
}
