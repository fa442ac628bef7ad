package dev.ratelimit.internal.memory;

import dev.ratelimit.internal.store.Meter;

/** One caller's use of one meter, as of one instant. Times are in microseconds. */
interface Usage {

    /** A copy brought up to the given time, under the meter's present limit. This one stays as it is. */
    Usage at(Meter meter, long now);

    /** Zero if the cost fits now. The cost is at most the burst. */
    long waitFor(long cost);

    long remaining();

    /** Until the quota is whole, which is also how long the state must be kept. */
    long untilWhole();

    /** Returns the stamp that a refund must show. */
    long charge(long units, long slotId);

    void refund(long units, long stamp);

    /** How long a request charged now must wait for its turn. */
    default long delay() {
        return 0;
    }

    default void renew(long slotId) {}
}
