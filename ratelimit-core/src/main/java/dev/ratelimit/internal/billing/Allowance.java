package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.CounterBucket;
import dev.ratelimit.internal.store.RateBucket;
import org.jspecify.annotations.Nullable;

/**
 * The limit that a billed rule sells.
 *
 * @param plain what would count it if the rule were not billed
 * @param limits all the limits that it stands among, as text
 */
record Allowance(String id, RateBucket plain, String limits) implements CounterBucket {
    static Allowance of(Budget budget) {
        return (Allowance) budget.limits().get(budget.counterAt());
    }

    @Override
    public Limit limit() {
        return plain.limit();
    }

    @Override
    public String policy() {
        return plain.policy();
    }

    @Override
    public long maxWaitMicros() {
        return plain.maxWaitMicros();
    }

    @Override
    public @Nullable Share share() {
        return null;
    }

    @Override
    public long amountFor(long cost) {
        return cost;
    }

    /** Credit may pay for any cost that can be counted. */
    @Override
    public boolean neverFits(long cost) {
        return cost > Limit.MAX_COUNT;
    }

    @Override
    public Allowance with(Limit part, @Nullable Share share) {
        return new Allowance(id, plain.with(part, null), limits);
    }

    @Override
    public boolean isUnlimited() {
        return limit().count() == Limit.UNLIMITED_COUNT;
    }

    @Override
    public String explainTooCostly() {
        return "The request costs more than the allowance and the credit allow.";
    }
}
