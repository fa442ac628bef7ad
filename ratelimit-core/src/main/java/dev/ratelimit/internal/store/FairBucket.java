package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Limit;

/**
 * Stands beside a shared limit's own bucket, and refuses a member who is over their share of it. The limit's own bucket
 * is the same as without it, so a node that knows nothing of shares still keeps the total.
 */
public record FairBucket(String id, Kind kind, Limit limit, Member member) implements Bucket {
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
    public long amountFor(long cost) {
        return kind == Kind.FAIR_RATE ? cost : 1;
    }
}
