package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Limit;

/**
 * A request for units of one budget.
 *
 * @param caller a digest
 * @param stated whether code stated the cost; if not, it is the rule's own
 */
public record Claim(Budget budget, String caller, long cost, boolean stated) {
    /** Above every limit, and small enough for the stores' arithmetic. */
    public static final long MAX_COST = Limit.MAX_COUNT + 1;

    public static long checkCost(long cost) {
        if (cost < 0) {
            throw new IllegalArgumentException("A cost can't be negative, but was " + cost);
        }
        return Math.min(cost, MAX_COST);
    }

    public boolean isEnforced() {
        return !budget.isShadow();
    }

    public Claim with(Budget other, long units) {
        return new Claim(other, caller, units, stated);
    }

    /** Whether both count the same caller under the same rule. */
    public boolean sharesBucketsWith(Claim other) {
        return caller.equals(other.caller)
                && budget.rule().id().equals(other.budget.rule().id());
    }
}
