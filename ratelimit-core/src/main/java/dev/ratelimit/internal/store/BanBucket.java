package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Limit;

/** Starts when a limit of its rule refuses, and then refuses everything until its time is over. A step that asks it for nothing
 * only checks it. */
public record BanBucket(String id, long lengthMicros) implements Bucket {
    @Override
    public Kind kind() {
        return Kind.BAN;
    }

    @Override
    public Limit limit() {
        return new Limit(1, 1, lengthMicros, 0);
    }
}
