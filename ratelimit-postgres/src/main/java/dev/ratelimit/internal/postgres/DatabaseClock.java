package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.time.MicroClock;

/**
 * Estimates the database's time from its last reading and the time that has passed here since. It never uses the node's
 * time of day. It errs towards the past, by about the way of one reply.
 */
final class DatabaseClock {
    // Two clocks drift apart by about a millisecond in this time.
    private static final long READING_LIFE_MICROS = 10 * Limit.SECOND_MICROS;

    private final MicroClock intervals;
    private long offsetMicros;
    private long readAtMicros;

    DatabaseClock(MicroClock intervals) {
        this.intervals = intervals;
    }

    long nowMicros() {
        return intervals.nowMicros() + offsetMicros;
    }

    boolean needsReading() {
        return nowMicros() - readAtMicros > READING_LIFE_MICROS;
    }

    /**
     * Takes a reading that has just arrived. An estimate that agrees with it stays, since a slow reply would only make
     * it worse.
     *
     * @param askedAtMicros the estimate when the database was asked
     */
    void correct(long askedAtMicros, long databaseMicros) {
        long estimate = nowMicros();
        if (databaseMicros < askedAtMicros || databaseMicros > estimate) {
            offsetMicros += databaseMicros - estimate;
        }
        readAtMicros = databaseMicros;
    }
}
