package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Limit;

/**
 * Counts a caller's requests in flight, of which it is not yet known whether they will be charged. No ban starts while
 * there is one. Each is stored, renewed and freed as a slot is.
 *
 * @param reserves whether being in flight stands in for the charge. The rates are then only checked, and no more
 *     requests may be in flight than the rates have room for. So a node that dies, or a refund that is lost, leaves
 *     nothing counted.
 */
public record InFlightBucket(String id, boolean reserves) implements Bucket {
    private static final Limit BOUNDLESS = new Limit(Limit.MAX_COUNT, Limit.MAX_COUNT, 0, 0);

    @Override
    public Kind kind() {
        return Kind.MARKS;
    }

    @Override
    public Limit limit() {
        return BOUNDLESS;
    }

    @Override
    public long amountFor(long cost) {
        return reserves ? 1 : 0;
    }

    SlotBucket asSlots() {
        return new SlotBucket(id, "", BOUNDLESS, 0, null);
    }
}
