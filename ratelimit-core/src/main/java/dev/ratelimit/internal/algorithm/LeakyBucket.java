package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.RateBucket;

/** A token bucket read as a queue: a request's turn comes when all that was charged before it has drained. */
public final class LeakyBucket extends TokenBucket {

    private final long maxWaitMicros;

    LeakyBucket(Bucket bucket, long now) {
        super(bucket, now);
        this.maxWaitMicros = ((RateBucket) bucket).maxWaitMicros();
    }

    @Override
    public Usage at(Bucket current, long time) {
        return refillInto(new LeakyBucket(current, time));
    }

    @Override
    public long delay() {
        return untilWhole();
    }

    @Override
    public long horizonMicros(RateBucket rate) {
        return rate.maxWaitMicros();
    }

    @Override
    public long waitFor(long cost) {
        return Math.max(0, delay() - maxWaitMicros);
    }

    @Override
    public long remaining() {
        long slack = maxWaitMicros - delay();
        Limit limit = bucket.limit();
        return slack < 0
                ? 0
                : Math.min(
                        limit.count(),
                        1
                                + Arithmetic.mulDiv(slack, limit.count(), limit.periodMicros())
                                        .quotient());
    }
}
