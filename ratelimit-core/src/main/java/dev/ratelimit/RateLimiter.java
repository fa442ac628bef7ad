package dev.ratelimit;

import org.jspecify.annotations.Nullable;

/**
 * Applies a configured rule from code. Safe to share between threads.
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
     * Charges {@code cost} units to {@code key} if every limit of the rule has room. If the rule has a {@code max-wait},
     * the call may wait for its turn.
     *
     * @param rule a name under {@code ratelimit.rules}
     * @param key whom to count; with none, the client's address, or outside a request one shared bucket
     * @param cost zero or more units
     * @return the decision, to be closed when the work ends
     * @throws IllegalArgumentException if the rule is unknown or the cost is negative
     */
    Decision tryAcquire(String rule, @Nullable String key, long cost);

    /** As {@link #tryAcquire(String, String, long)}, at a cost of one. */
    default Decision tryAcquire(String rule, @Nullable String key) {
        return tryAcquire(rule, key, 1);
    }

    /** Begins an attempt under a rule of {@code ratelimit.rules}, at a cost of one. */
    default Attempt attempt(String rule) {
        return new PlainAttempt(this, rule, null, 1);
    }
}
