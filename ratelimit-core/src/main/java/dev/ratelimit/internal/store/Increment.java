package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Limit;

/**
 * One addition to a bounded counter. An acquisition is refused if it would pass the counter's ceiling, and other
 * operations always add. If the counter is missing, has run out or is not the expected one, the whole command does
 * nothing and has no readings.
 *
 * @param fingerprint what the counter must have been made for, or {@link #ANY}
 * @param generation which counter it must be, or {@link #ANY}
 * @param writer with {@code run}, names the sum that the counter keeps of this node's latest additions
 * @param reserved units that count against the ceiling for as long as the writer keeps adding
 */
public record Increment(String id, long fingerprint, long generation, long writer, long run, long used, long reserved)
        implements Bucket {
    public static final long ANY = 0;

    /**
     * Turns random bits into a fingerprint or a writer's id. The result is exact as a Lua number, and is never
     * {@link #ANY}.
     */
    public static long idOf(long bits) {
        return bits >>> 11 | 1;
    }

    @Override
    public Kind kind() {
        return Kind.COUNTER;
    }

    @Override
    public Limit limit() {
        return Limit.BOUNDLESS;
    }
}
