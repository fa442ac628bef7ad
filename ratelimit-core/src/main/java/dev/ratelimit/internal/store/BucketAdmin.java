package dev.ratelimit.internal.store;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Rule;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/**
 * Reads, changes and clears a caller's buckets without deciding a request. Each method fails if the store doesn't
 * answer.
 */
public record BucketAdmin(Stores stores) {
    // Requests share the batches, so many callers are cleared a few at a time.
    private static final int CLEARED_AT_ONCE = 100;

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
    public void clear(Rule rule, Map<Caller, List<Bucket>> byCaller) {
        List<Map.Entry<Caller, List<Bucket>>> callers = List.copyOf(byCaller.entrySet());
        Store store = stores.of(rule);
        for (int from = 0; from < callers.size(); from += CLEARED_AT_ONCE) {
            List<Map.Entry<Caller, List<Bucket>>> some =
                    callers.subList(from, Math.min(callers.size(), from + CLEARED_AT_ONCE));
            try {
                CompletableFuture.allOf(some.stream()
                                .filter(each -> !each.getValue().isEmpty())
                                .map(each -> store.backend()
                                        .submit(Command.on(Command.Op.CLEAR, each.getKey(), each.getValue(), 0)))
                                .toArray(CompletableFuture<?>[]::new))
                        .join();
            } catch (CompletionException e) {
                throw new StoreUnavailableException("The store is unavailable", e.getCause());
            } finally {
                some.forEach(each -> store.forget(rule, each.getKey(), each.getValue()));
            }
        }
    }
}
