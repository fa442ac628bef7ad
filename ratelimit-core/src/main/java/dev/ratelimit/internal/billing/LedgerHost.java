package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.RecordAccess;
import dev.ratelimit.internal.store.RecordIndex;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.StoredRecord;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.IntSupplier;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * What the ledgers of one store have from their node.
 *
 * @param address tells this store from others, as far as the configuration does
 * @param tags gives the digests of customers' names
 * @param background runs what may block or take long
 */
record LedgerHost(
        Store store,
        RecordIndex index,
        IntSupplier nodes,
        StoreClock clock,
        JournalFolder folder,
        String address,
        LedgerSettings settings,
        LastBalances lastBalances,
        Callers tags,
        LongSupplier random,
        Executor background) {
    Backend backend() {
        return store.backend();
    }

    /** Part of the stored format. */
    String tagOf(String customer) {
        return tags.digestOf(new Caller.Value("customer", customer));
    }

    CompletableFuture<Reading> access(String tag, String id, @Nullable String counterId, RecordAccess.Action action) {
        return backend()
                .submit(new RecordAccess(id, counterId, action).command(tag))
                .thenApply(readings -> {
                    clock.heard(StoredRecord.in(readings.get(0)).nowMicros());
                    return readings.get(0);
                });
    }
}
