package dev.ratelimit;

import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * Says whether a call may go ahead. Close it when the work ends.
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

    /** Why a call was allowed or refused. */
    enum Reason {
        /** The work may go ahead. */
        ALLOWED,
        /** The caller has reached a limit. */
        LIMIT,
        /** The rule has banned the caller, or an operator has blocked them. */
        BANNED,
        /** The cost is larger than the limit itself, so waiting can't help. */
        NEVER_FITS,
        /** The key has no value, and the rule has {@code missing-key: refuse}. */
        MISSING_KEY,
        /** The limit can't be checked, as when the store is down under {@code on-failure: closed}. */
        UNAVAILABLE,
        /** An adaptive limit refused the call, because the node is overloaded. */
        OVERLOADED
    }

    /** Whether the work may go ahead. */
    boolean isAllowed();

    /** Whether the call was refused only because its limit couldn't be checked. */
    boolean isUnavailable();

    /** Why the call was allowed or refused. */
    default Reason getReason() {
        if (isAllowed()) {
            return Reason.ALLOWED;
        }
        return isUnavailable() ? Reason.UNAVAILABLE : getRetryAfter().isEmpty() ? Reason.NEVER_FITS : Reason.LIMIT;
    }

    /** Whether the store gave no answer, so that the rule's {@code on-failure} decided. */
    default boolean isApproximate() {
        return isUnavailable();
    }

    /** What the caller has left of each limit. It is empty if no limit was checked, as for an unlimited plan. */
    List<Quota> getQuotas();

    /** How long until the same call would be allowed. It is empty if the call was allowed, or if waiting can't help. */
    Optional<Duration> getRetryAfter();

    /**
     * Replaces the cost that was charged with the real one. If the real cost is lower, the caller gets the difference
     * back. If it is higher, they are charged the rest, even beyond their limit. It does nothing if the call was
     * refused.
     *
     * @throws IllegalArgumentException if the cost is negative
     */
    void settle(long actualCost);

    /**
     * Frees the call's concurrency slots. Other nodes may see that one round trip later. After {@link
     * Attempt#reserve()}, it also gives the cost back unless you have called {@link #settle}.
     */
    @Override
    void close();
}
