package dev.ratelimit;

import java.time.Duration;
import java.time.Instant;
import java.util.Optional;

/**
 * What one limit had left for a caller when a decision was made.
 *
 * <pre>{@code
 * for (Quota quota : rateLimiter.attempt("api").peek().getQuotas()) {
 *     usage.put(quota.getPolicy(), quota.getRemaining());
 * }
 * }</pre>
 */
public interface Quota {

    /** The name of the rule. */
    String getRule();

    /**
     * The limit's name in headers and in {@code violated-policies}. It is the rule's name, with the period added if the
     * rule has several limits, as in {@code api-1h}.
     */
    String getPolicy();

    /** The size of the limit. For a token bucket, that is its burst. */
    long getLimit();

    /** The units left, never below zero. Under a billed rule they include credit, and so may be above the limit. */
    long getRemaining();

    /** When the caller will have the whole limit again, if they spend nothing more. */
    Instant getResetAt();

    /** The limit's period. Empty for a concurrency limit. */
    Optional<Duration> getWindow();

    /** Whether this limit refused the call. */
    boolean isViolated();
}
