package dev.ratelimit;

import org.jspecify.annotations.Nullable;

/**
 * Applies a configured rule from your code. Inject it as a bean. It is thread-safe.
 *
 * <pre>{@code
 * try (Decision decision = rateLimiter.tryAcquire("exports", customerId, estimate)) {
 *     if (decision.isAllowed()) {
 *         decision.settle(export(customerId));
 *     }
 * }
 * }</pre>
 */
public interface RateLimiter {

    /**
     * Charges {@code cost} units to {@code key} if every limit of the rule allows it. If the rule has a {@code
     * max-wait}, this method may block until the call's turn comes. A refusal throws nothing, so check {@link
     * Decision#isAllowed()}.
     *
     * @param rule a name under {@code ratelimit.rules}
     * @param key whom to count. If it is null or blank, the rule's {@code missing-key} applies.
     * @param cost zero or more units
     * @return the decision, which you close when the work ends
     * @throws IllegalArgumentException if the rule is unknown or the cost is negative
     */
    Decision tryAcquire(String rule, @Nullable String key, long cost);

    /** As {@link #tryAcquire(String, String, long)}, at a cost of one. */
    default Decision tryAcquire(String rule, @Nullable String key) {
        return tryAcquire(rule, key, 1);
    }

    /** Returns an {@link Attempt} under this rule, for calls that need more than a key and a cost. */
    default Attempt attempt(String rule) {
        return new PlainAttempt(this, rule, null, 1);
    }
}
