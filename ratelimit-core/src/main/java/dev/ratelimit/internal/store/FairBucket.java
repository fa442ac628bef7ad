package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Limit;

/**
 * Stands beside a shared limit's own bucket, and refuses a member who is over their share of it. The limit's own bucket
 * is the same as without it, so a node that knows nothing of shares still keeps the total.
 */
public record FairBucket(String id, Kind kind, Limit limit, Member member) implements Bucket {
    private static final int WINDOW_SPARE_PARTS = 32;
    private static final int WINDOW_BURST_PARTS = 4;
    private static final int MIN_WINDOW_BURST = 10;

    public static FairBucket beside(LimitBucket whole, Member member) {
        Limit limit = whole.limit();
        Limit shared = switch (whole.kind()) {
            case TOKEN_BUCKET, SLOTS -> limit;
            case LEAKY_BUCKET ->
                limit.withSize(
                        limit.count(),
                        1
                                + (long) ((double) whole.maxWaitMicros()
                                        * (double) limit.count()
                                        / (double) limit.periodMicros()));
            // A window that is spent early leaves nothing to share, so its units are handed out evenly.
            default ->
                limit.withSize(
                        limit.count() - limit.count() / WINDOW_SPARE_PARTS,
                        Math.max(limit.count() / WINDOW_BURST_PARTS, Math.min(limit.count(), MIN_WINDOW_BURST)));
        };
        // The id is part of the stored format.
        return new FairBucket(
                whole.id() + "f", limit.isConcurrent() ? Kind.FAIR_SLOTS : Kind.FAIR_RATE, shared, member);
    }

    @Override
    public long amountFor(long cost) {
        return kind == Kind.FAIR_RATE ? cost : 1;
    }
}
