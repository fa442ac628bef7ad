package dev.ratelimit.internal.store;

import org.jspecify.annotations.Nullable;

/**
 * One bucket after a command.
 *
 * @param remaining below zero when in debt
 * @param waitMicros if it refused, until the cost would fit; otherwise until one more unit comes
 * @param delayMicros how long a leaky bucket wants the caller to wait for its turn
 * @param stamp names the window, log entry or slot that was charged, so that a refund goes back to it. For a ban, it is
 *     1 if the command started it.
 */
public record Reading(
        Fit fit,
        long count,
        long burst,
        long remaining,
        long waitMicros,
        long resetAtMicros,
        long delayMicros,
        long stamp,
        @Nullable Detail detail) {
    /** What only some kinds of bucket say. */
    public sealed interface Detail permits StoredRecord, CounterLevel {}

    public Reading(
            Fit fit,
            long count,
            long burst,
            long remaining,
            long waitMicros,
            long resetAtMicros,
            long delayMicros,
            long stamp) {
        this(fit, count, burst, remaining, waitMicros, resetAtMicros, delayMicros, stamp, null);
    }

    /** How full the bucket is. */
    public CounterLevel level() {
        return detail instanceof CounterLevel own ? own : new CounterLevel(burst - remaining, burst, 0, 0);
    }

    /** The Lua script numbers these in the same order. */
    public enum Fit {
        NOW,
        LATER,
        NEVER
    }

    public Reading withRemaining(long units) {
        return new Reading(fit, count, burst, units, waitMicros, resetAtMicros, delayMicros, stamp, detail);
    }

    public Reading withWait(Fit newFit, long micros) {
        return new Reading(newFit, count, burst, remaining, micros, resetAtMicros, delayMicros, stamp, detail);
    }
}
