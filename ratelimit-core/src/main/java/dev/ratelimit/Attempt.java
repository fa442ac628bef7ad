package dev.ratelimit;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A request for units of one rule, built step by step. It is immutable, so it can be kept and shared between threads.
 * With neither a key nor a caller, it counts the current request's caller, under that caller's plan.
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

    /** Counts against the bucket that {@link RateLimiter#tryAcquire} uses for this key. */
    Attempt key(@Nullable String key);

    /**
     * Counts against the bucket that a request with this value uses, as a worker must to spend a customer's budget.
     * Call it once for each part of the rule's key. The attempt then has no plan but the one that you give it.
     *
     * @param source a source in the rule's key, such as {@code claim:org}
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
     * Waits up to so long for a turn, in order of arrival on this node, in place of the rule's {@code max-wait}. The
     * attempt is refused at once if no turn can come in time.
     *
     * @throws IllegalArgumentException if the time is negative
     */
    Attempt maxWait(Duration maxWait);

    /**
     * Charges the units if every limit of the rule has room. If it waits for a turn, it returns when that has come.
     *
     * @return the decision, to be closed when the work ends
     * @throws IllegalArgumentException if the rule is unknown, or the caller doesn't fit its key
     */
    Decision acquire();

    /**
     * As {@link #acquire()}, but the cost is an estimate. {@link Decision#settle} replaces it, and closing the decision unsettled gives it
     * back. A billed rule bills nothing until then.
     */
    Decision reserve();

    /**
     * As {@link #acquire()}, but no thread waits, neither here nor in the decision's methods. Callbacks never run on
     * the thread that reads the store. Cancelling the future gives back whatever was taken.
     */
    CompletableFuture<Decision> acquireAsync();

    /** Tells whether the cost would fit now, and what is left. It spends nothing, starts no ban and counts in no meter. */
    Decision peek();

    /**
     * Clears the caller's count and ban, under every plan. Slots stay, since their work is still running, and so
     * does what a billed rule has booked. If the rule's key has several parts and this attempt names only one of them,
     * it clears all callers who have that part.
     *
     * @throws IllegalStateException if the store is unavailable, or after clearing 10,000 callers if there may be more
     */
    void reset();

    /**
     * Holds back the rule's outgoing calls on every node, as when a partner has answered with a 429. They are refused
     * until the pause ends, and the refusal says when that is. A pause lasts 10 minutes at most, and never shortens an
     * earlier one.
     *
     * <p>Outgoing calls are those of the client interceptors, and those that code makes with the key {@code outgoing}.
     * On a node that has itself called this method, they are all calls to {@link RateLimiter} under the rule.
     *
     * @throws IllegalArgumentException if the time is negative, or the rule is unknown
     */
    void pause(Duration duration);
}
