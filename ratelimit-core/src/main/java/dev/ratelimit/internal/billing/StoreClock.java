package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.time.MicroClock;

/** The store's time, as near as this node knows it without asking. The node's own time of day may be wrong. */
final class StoreClock {
    private static final long UNKNOWN = Long.MIN_VALUE;
    private static final long PRECISION_MICROS = 1_000;

    private final MicroClock timeOfDay;
    private final MicroClock intervals;
    private volatile long offsetMicros = UNKNOWN;
    private volatile long lastHeardMicros;

    StoreClock(MicroClock timeOfDay, MicroClock intervals) {
        this.timeOfDay = timeOfDay;
        this.intervals = intervals;
    }

    void heard(long storeMicros) {
        // Each decision tells the time. A new offset for each would cost a reading of the clock, and add nothing.
        if (Math.abs(storeMicros - lastHeardMicros) >= PRECISION_MICROS || !isSet()) {
            offsetMicros = storeMicros - intervals.nowMicros();
            lastHeardMicros = storeMicros;
        }
    }

    /** If not, {@link #nowMicros} is the node's own time. */
    boolean isSet() {
        return offsetMicros != UNKNOWN;
    }

    long nowMicros() {
        long offset = offsetMicros;
        return offset == UNKNOWN ? timeOfDay.nowMicros() : intervals.nowMicros() + offset;
    }

    long intervalMicros() {
        return intervals.nowMicros();
    }

    /** For a time that this machine noted before it had heard from the store. */
    long fromOwn(long ownMicros, long storeNowMicros) {
        return ownMicros + storeNowMicros - timeOfDay.nowMicros();
    }
}
