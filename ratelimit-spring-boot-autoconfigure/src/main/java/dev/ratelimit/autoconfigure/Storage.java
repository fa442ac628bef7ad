package dev.ratelimit.autoconfigure;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.adaptive.AdaptivePools;
import dev.ratelimit.internal.billing.BillingStore;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.memory.MemoryOverrides;
import dev.ratelimit.internal.memory.MemoryStore;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Scope;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.OverrideStore;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.store.SummaryStore;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongConsumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One store, the layers that rules may put in front of it, and what else the limiter keeps there.
 *
 * @param leases null if there is nothing to lease from
 * @param shareWatcher null unless shares move
 * @param intervalClock times leases, remembered refusals and overrides
 * @param latencyListeners are told the round trip of each batch, in nanoseconds
 * @param summaries null if no other node could read them
 * @param billing what a ledger needs of it
 * @param whyItMayForget is completed once that is known to be so
 */
record Storage(
        Store store,
        @Nullable Layer leases,
        @Nullable Layer shareWatcher,
        OverrideStore overrides,
        StoreStatus status,
        MicroClock intervalClock,
        List<LongConsumer> latencyListeners,
        @Nullable SummaryStore summaries,
        BillingStore billing,
        CompletableFuture<String> whyItMayForget) {

    static Storage inMemory(MemoryBackend memory, MicroClock clock) {
        StoreStatus status = new StoreStatus("memory", () -> false, () -> 1, () -> null, null);
        Store store = new MemoryStore(memory, Verdict.Source.MEMORY);
        return new Storage(
                store,
                null,
                null,
                new MemoryOverrides(clock),
                status,
                clock,
                List.of(),
                null,
                new BillingStore(store, memory.records(), () -> 1, clock, clock, () -> 0, () -> false, "memory", null),
                completedFuture("Counts are in memory, which a restart loses"));
    }

    /** The nearest that this node has to the clock that the store runs on. */
    MicroClock storeClock() {
        return billing.timeOfDay();
    }

    /** Only those that the rule uses. */
    List<Layer> layersOf(Rule rule, AdaptivePools pools) {
        return rule.isAdaptive()
                ? List.of(pools)
                : Stream.concat(
                                Stream.ofNullable(rule.scope() == Scope.GLOBAL ? shareWatcher : null),
                                Stream.ofNullable(rule.lease().isZero() ? null : leases))
                        .toList();
    }

    /** This region's part of a global limit. */
    LimitBucket regionPart(RegionSettings region, LimitBucket whole) {
        return status.region() == null
                ? region.shares().fixedBucket(whole)
                : region.shares().movingBucket(whole);
    }
}
