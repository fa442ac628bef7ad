package dev.ratelimit;

import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A request for units of one rule, built step by step. It is immutable, so it can be kept and shared between threads.
 *
 * <pre>{@code
 * rateLimiter.attempt("exports").key(customerId).cost(5).acquireAsync()
 *         .thenAccept(decision -> ...);
 * }</pre>
 */
public interface Attempt {
    /**
     * Counts against the bucket that {@link RateLimiter#tryAcquire} uses for this key. An attempt that is given no key
     * counts the current request's caller, by the rule's own key.
     */
    Attempt key(@Nullable String key);

    /**
     * Sets the units to charge, which are 1 by default.
     *
     * @throws IllegalArgumentException if the cost is negative
     */
    Attempt cost(long cost);

    /**
     * Charges the units if every limit of the rule has room. Under {@code leaky-bucket} it returns when its turn has
     * come.
     *
     * @return the decision, to be closed when the work ends
     * @throws IllegalArgumentException if the rule is unknown
     */
    Decision acquire();

    /**
     * As {@link #acquire()}, but no thread waits, neither here nor in the decision's methods. Callbacks never run on the
     * thread that reads Redis. Cancelling the future gives back whatever was taken.
     */
    CompletableFuture<Decision> acquireAsync();
}
