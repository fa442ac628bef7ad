package dev.ratelimit.internal.store;

import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * Decides claims. Stores wrap one another: failover, then leases and remembered refusals, then Redis.
 *
 * <p>No method blocks, and no future fails or stays open for longer than the timeout. An answer that this node has
 * is complete at once. Any other completes on the thread that reads Redis, so what depends on it must not block.
 */
public interface Store {
    /**
     * Gives a verdict for each claim, in order. Claims that are stored together are charged all or nothing. If some
     * were charged elsewhere and one blocks, it is for the caller to give those back.
     */
    CompletableFuture<List<Verdict>> acquire(List<Claim> claims);

    /**
     * Changes a charged verdict in the store that granted it. The answer is the hold on any units that were added. It
     * is not {@link Verdict#charged} if the store was unavailable, and the change is then dropped.
     */
    CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment);
}
