package dev.ratelimit.internal.memory;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Arithmetic;
import dev.ratelimit.internal.store.Meter;

/** A token bucket read as a queue: a request's turn comes when all that was charged before it has drained. */
final class LeakyBucket extends TokenBucket {

    LeakyBucket(Meter meter, long now) {
        super(meter, now);
    }

    @Override
    public Usage at(Meter current, long time) {
        return refillInto(new LeakyBucket(current, time));
    }

    @Override
    public long delay() {
        return untilWhole();
    }

    @Override
    public long waitFor(long cost) {
        return Math.max(0, delay() - meter.maxWaitMicros());
    }

    @Override
    public long remaining() {
        long slack = meter.maxWaitMicros() - delay();
        Limit limit = meter.limit();
        return slack < 0
                ? 0
                : Math.min(
                        limit.count(),
                        1
                                + Arithmetic.mulDiv(slack, limit.count(), limit.periodMicros())
                                        .quotient());
    }
}
