package dev.ratelimit.internal.stores;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.billing.BillingStore;
import dev.ratelimit.internal.insight.SummaryStore;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.memory.MemoryChanges;
import dev.ratelimit.internal.memory.MemoryStore;
import dev.ratelimit.internal.store.ChangeHost;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * One store, and what else the limiter keeps there.
 *
 * @param intervalClock times leases, remembered refusals and overrides
 * @param latencyListeners are told the round trip of each batch, in nanoseconds
 * @param summaries null if no other node could read them
 * @param billing what a ledger needs of the store
 * @param whyItMayForget completes with the reason if the store turns out not to keep its data durably
 */
public record OpenStore(
        Store store,

        ChangeHost changes,
        StoreStatus status,
        MicroClock intervalClock,
        List<LongConsumer> latencyListeners,
        @Nullable SummaryStore summaries,
        BillingStore billing,
        CompletableFuture<String> whyItMayForget) {

    static OpenStore inMemory(MemoryBackend memory, MicroClock clock) {
        StoreStatus status = new StoreStatus("memory", () -> false, () -> 1, () -> null);
        Store store = new MemoryStore(memory, Verdict.Source.MEMORY);
        return new OpenStore(
                store,
                ChangeHost.ofOneNode(new MemoryChanges(clock)),
                status,
                clock,
                List.of(),
                null,
                new BillingStore(store, memory.records(), () -> 1, clock, clock, () -> 0, () -> false, "memory", null),
                completedFuture("Counts are in memory, which a restart loses"));
    }

    /** The nearest that this node has to the clock that the store runs on. */
    public MicroClock storeClock() {
        return billing.timeOfDay();
    }
}
