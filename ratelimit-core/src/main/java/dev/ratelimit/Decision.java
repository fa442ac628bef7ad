package dev.ratelimit;

import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * The answer to one attempt, and the handle on what it was granted. Close it when the work ends.
 *
 * <pre>{@code
 * try (Decision decision = rateLimiter.tryAcquire("exports", customerId, estimate)) {
 *     if (decision.isAllowed()) {
 *         decision.settle(export(customerId));
 *     }
 * }
 * }</pre>
 */
public interface Decision extends AutoCloseable {

    /** Why an attempt was answered as it was. */
    enum Reason {
        /** The work may go ahead. */
        ALLOWED,
        /** A limit has no room now. */
        LIMIT,
        /** The caller is under the rule's {@code ban}. */
        BANNED,
        /** The cost is above what a limit can ever hold. */
        NEVER_FITS,
        /** The key has no value, under {@code missing-key: refuse}. */
        MISSING_KEY,
        /** The store is unavailable, under {@code on-failure: closed}. */
        UNAVAILABLE,
        /** An adaptive limit shed the work. */
        OVERLOADED
    }

    /** Whether the work may go ahead. */
    boolean isAllowed();

    /** Whether it was refused only because the store was unavailable under {@code on-failure: closed}. */
    boolean isUnavailable();

    /** Why the attempt was answered as it was. */
    default Reason getReason() {
        if (isAllowed()) {
            return Reason.ALLOWED;
        }
        return isUnavailable() ? Reason.UNAVAILABLE : getRetryAfter().isEmpty() ? Reason.NEVER_FITS : Reason.LIMIT;
    }

    /** Whether the rule's {@code on-failure} decided, because the store gave no answer. */
    default boolean isApproximate() {
        return isUnavailable();
    }

    /** One quota for each enforced limit that was consulted. */
    List<Quota> getQuotas();

    /** How long until the same attempt would pass. Empty if it was allowed, or if its cost can never fit. */
    Optional<Duration> getRetryAfter();

    /**
     * Replaces the cost that was charged with the real one: the excess becomes debt, and a surplus is given back.
     * Does nothing if the attempt was refused.
     *
     * @throws IllegalArgumentException if the cost is negative
     */
    void settle(long actualCost);

    /** Frees concurrency slots. On a busy node it doesn't wait until the other nodes can see that. Later calls do nothing. */
    @Override
    void close();
}
