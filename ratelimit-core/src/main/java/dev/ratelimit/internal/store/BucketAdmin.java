package dev.ratelimit.internal.store;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Rule;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/**
 * Reads, changes and clears a caller's buckets without deciding a request. Each method fails if the store doesn't
 * answer.
 */
public record BucketAdmin(Stores stores) {
    /** The verdict that the claim would get. */
    public CompletableFuture<Verdict> peek(Claim claim) {
        return claim.through(stores.of(claim.rule())).peekStored(claim);
    }

    /** Runs steps on buckets of the claim's caller that belong to no limit. */
    public CompletableFuture<List<Reading>> run(Claim claim, Command command) {
        return stores.of(claim.rule()).backend().submit(command);
    }

    /**
     * Clears the buckets in the store, and then whatever this node remembers of them. It blocks, so that the search of
     * the node's memory doesn't run on the thread that reads the store.
     */
    public void clear(Rule rule, Caller caller, List<Bucket> buckets) {
        Store store = stores.of(rule);
        try {
            if (!buckets.isEmpty()) {
                store.backend()
                        .submit(Command.on(Command.Op.CLEAR, caller, buckets, 0))
                        .join();
            }
        } catch (CompletionException e) {
            throw new StoreUnavailableException("The store is unavailable", e.getCause());
        } finally {
            store.forget(rule, caller, buckets);
        }
    }
}
