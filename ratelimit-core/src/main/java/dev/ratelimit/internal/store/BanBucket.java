package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Limit;

/**
 * Starts when a limit of its rule refuses, and then refuses everything until its time is over. A step that asks it for
 * nothing only checks it.
 */
public record BanBucket(String id, long lengthMicros) implements Bucket {
    /** An operator's block, which is stored as no bucket. */
    public static BanBucket ofOperatorBlock(long lengthMicros) {
        return new BanBucket("", lengthMicros);
    }

    public boolean isOperatorBlock() {
        return id.isEmpty();
    }

    @Override
    public Kind kind() {
        return Kind.BAN;
    }

    @Override
    public Limit limit() {
        return new Limit(1, 1, lengthMicros, 0);
    }
}
