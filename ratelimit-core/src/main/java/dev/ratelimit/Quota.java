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

    /** The name in headers and {@code violated-policies}: the rule's, plus the period if it has several limits. */
    String getPolicy();

    /** The most that the caller can have: the limit's count, or a token bucket's burst. */
    long getLimit();

    /** The units left, never below zero. Under a billed rule they include credit, and so may be above the limit. */
    long getRemaining();

    /** When the quota is whole again, if nothing more is spent. */
    Instant getResetAt();

    /** The limit's period. Empty for a concurrency limit. */
    Optional<Duration> getWindow();

    /** Whether this limit refused the attempt. */
    boolean isViolated();
}
