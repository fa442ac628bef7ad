package dev.ratelimit.internal.fairness;

import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.store.ShareBucket;

/**
 * The shares of one limit, as one member asks of them. The limit's own bucket is the same as without it, so a node that
 * knows nothing of shares still keeps the total.
 */
public record FairBucket(String id, Kind kind, Limit limit, Member member) implements ShareBucket, Usage.Factory {
    public static FairBucket beside(LimitBucket whole, Member member) {
        Limit limit = whole.limit();
        Limit shared = whole.kind() == Kind.LEAKY_BUCKET ? limit.withSize(limit.count(), queueLength(whole)) : limit;
        // The id is part of the stored format.
        return new FairBucket(
                whole.id() + "f", limit.isConcurrent() ? Kind.FAIR_SLOTS : Kind.FAIR_RATE, shared, member);
    }

    private static long queueLength(LimitBucket leaky) {
        Limit limit = leaky.limit();
        return 1 + (long) ((double) leaky.maxWaitMicros() * (double) limit.count() / (double) limit.periodMicros());
    }

    @Override
    public Bucket withoutMember() {
        return new FairBucket("", kind, limit, Member.ANYONE);
    }

    @Override
    public Usage unused(long now) {
        return kind == Kind.FAIR_RATE ? new FairRate(this, now) : new FairSlots(this, now);
    }

    @Override
    public long amountFor(long cost) {
        return kind == Kind.FAIR_RATE ? cost : 1;
    }
}
