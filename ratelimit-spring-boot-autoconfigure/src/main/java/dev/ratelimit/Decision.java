package dev.ratelimit;

import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** The answer to one attempt, and the handle on what it was granted. */
public interface Decision extends AutoCloseable {

    /** Whether the work may go ahead. */
    boolean isAllowed();

    /** Whether it was refused only because the store was unavailable under {@code on-failure: closed}. */
    boolean isUnavailable();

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

    /** Frees concurrency slots. Later calls do nothing. */
    @Override
    void close();
}
