package dev.ratelimit;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Describes one call under a rule: whom to count, and at what cost. Get one from {@link RateLimiter#attempt}.
 *
 * <p>It is immutable, so you can keep it and share it between threads. If you call neither {@link #key} nor {@link
 * #caller}, it counts the caller of the current request.
 *
 * <pre>{@code
 * Decision decision = rateLimiter
 *         .attempt("llm-tokens")
 *         .caller("claim:org", orgId)
 *         .plan("pro")
 *         .cost(500)
 *         .maxWait(Duration.ofSeconds(2))
 *         .acquire();
 * }</pre>
 */
public interface Attempt {

    /**
     * Counts the call for this key, as {@link RateLimiter#tryAcquire} does. Unless the rule is billed, the key {@code
     * ann} doesn't share a count with the requests of the user {@code ann}. Use {@link #caller} for that.
     */
    Attempt key(@Nullable String key);

    /**
     * Counts the call together with the requests that have this value, as when a worker spends a customer's budget.
     * Call it once for each part of the rule's key, and once more for its {@code fair-by}.
     *
     * <p>The current request's plan no longer applies, so call {@link #plan} too. Without it, a billed rule uses the
     * customer's last known plan, and any other rule uses its own limit.
     *
     * @param source a source in the rule's key or {@code fair-by}, such as {@code claim:org}
     */
    Attempt caller(String source, @Nullable String value);

    /** Uses the limits of this plan. With null, the caller has no plan. */
    Attempt plan(@Nullable String plan);

    /**
     * Sets the units to charge, which are 1 by default.
     *
     * @throws IllegalArgumentException if the cost is negative
     */
    Attempt cost(long cost);

    /**
     * Lets the call wait this long for its turn, in place of the rule's {@code max-wait}. If its turn can't come in
     * that time, it is refused at once.
     *
     * @throws IllegalArgumentException if the time is negative
     */
    Attempt maxWait(Duration maxWait);

    /**
     * Charges the cost if every limit of the rule allows it. If the call may wait for its turn, this method blocks
     * meanwhile. A refusal throws nothing, so check {@link Decision#isAllowed()}.
     *
     * @return the decision, which you close when the work ends
     * @throws IllegalArgumentException if the rule is unknown, or the values given to {@link #caller} don't fit its key
     */
    Decision acquire();

    /**
     * Works like {@link #acquire()}, but only reserves the cost. Call {@link Decision#settle} with the real cost when
     * the work is done. If you close the decision without that, as when the work throws, the caller pays nothing.
     */
    Decision reserve();

    /**
     * Works like {@link #acquire()} without blocking. The decision's {@code settle} and {@code close} don't block
     * either. Cancelling the returned future gives the charge back, but cancelling a stage derived from it doesn't.
     * Callbacks may run on the limiter's threads, so hand slow work to an executor.
     */
    CompletableFuture<Decision> acquireAsync();

    /**
     * Tells whether the call would be allowed now, and what the caller has left. It charges nothing, starts no ban and
     * appears in no metric.
     */
    Decision peek();

    /**
     * Clears the caller's count and ban, under every plan. It doesn't free concurrency slots or take back billed usage.
     * If the rule's key has several parts and you gave only one, it clears every caller who has that part.
     *
     * @throws IllegalStateException if the store is down, or if it has cleared 10,000 callers and there may be more
     */
    void reset();

    /**
     * Holds back the rule's outgoing calls on every node, as when a partner has answered 429. Until the pause ends they
     * are refused, and {@link Decision#getRetryAfter()} gives the time that is left. A pause lasts 10 minutes at most,
     * and never shortens an earlier one.
     *
     * <p>Outgoing calls are those of the client interceptors, and those that your code makes with the key {@code
     * outgoing}. On a node that has itself called this method, the pause also holds back {@link RateLimiter} calls with
     * any other key.
     *
     * @throws IllegalArgumentException if the time is negative, or the rule is unknown
     */
    void pause(Duration duration);
}
