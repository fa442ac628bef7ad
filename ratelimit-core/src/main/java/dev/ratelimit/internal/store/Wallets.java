package dev.ratelimit.internal.store;

import static java.util.concurrent.CompletableFuture.completedFuture;

import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Reads a store's wallets whole, apart from the requests' commands and without locks. Reading blocks, and throws
 * {@link StoreUnavailableException}.
 */
public interface Wallets {

    int PAGE_CUSTOMERS = 200;

    /**
     * Wallets in the stored format, in the order of their callers.
     *
     * @param nowMicros the store's time
     * @param last where the next page goes on, or null if there is none
     */
    record Page(
            long nowMicros,
            Map<String, byte[]> byCaller,
            @Nullable String last) {}

    /** The customers after the given caller, which is empty at first. */
    Page page(String walletId, String after);

    Page one(String walletId, String caller);

    /** For a store that can't put a customer among the rule's in the same call that charges them. Never blocks. */
    default CompletableFuture<?> list(String walletId, String caller, long untilMicros) {
        return completedFuture(true);
    }
}
