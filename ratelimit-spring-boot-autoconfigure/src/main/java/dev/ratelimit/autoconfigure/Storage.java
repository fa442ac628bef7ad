package dev.ratelimit.autoconfigure;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.adaptive.AdaptivePools;
import dev.ratelimit.internal.adaptive.AdaptiveStore;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.memory.MemoryOverrides;
import dev.ratelimit.internal.region.Shares;
import dev.ratelimit.internal.store.BackendStore;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.OverrideStore;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.function.Predicate;

/**
 * The chain of stores, and what else the limiter keeps in them.
 *
 * @param decideAlone answers without waiting for Redis
 * @param peek tells what a claim would be answered, also in an outage
 * @param intervalClock times leases, remembered refusals and overrides
 * @param latencyListeners are told the round trip of each batch, in nanoseconds
 * @param isBusy tells whether commands are queued for a caller's server
 */
record Storage(
        Store store,
        Function<List<Claim>, List<Verdict>> decideAlone,
        Function<Claim, CompletableFuture<Verdict>> peek,
        BucketAdmin admin,
        OverrideStore overrides,
        StoreStatus status,
        MicroClock intervalClock,
        List<LongConsumer> latencyListeners,
        SharedSlots slots,
        Predicate<String> isBusy) {
    static Storage inMemory(MicroClock clock) {
        MemoryBackend memory = new MemoryBackend(clock, MemoryBackend.DEFAULT_CAPACITY);
        Store store = new BackendStore(memory, Verdict.Source.MEMORY);
        BucketAdmin admin = new BucketAdmin(memory, Verdict.Source.MEMORY, (caller, buckets) -> {});
        return new Storage(
                store,
                claims -> store.acquire(claims).join(),
                admin::peek,
                admin,
                new MemoryOverrides(clock),
                StoreStatus.memory(),
                clock,
                new CopyOnWriteArrayList<>(),
                new SharedSlots(),
                caller -> false);
    }

    /** The same, behind the pools of adaptive rules. */
    Storage behind(AdaptivePools pools) {
        AdaptiveStore adaptive = new AdaptiveStore(store, pools);
        return new Storage(
                adaptive,
                claims -> adaptive.decideAlone(claims, decideAlone),
                claim -> claim.budget().isAdaptive() ? completedFuture(adaptive.peek(claim)) : peek.apply(claim),
                admin,
                overrides,
                status,
                intervalClock,
                latencyListeners,
                slots,
                isBusy);
    }

    /** This region's part of a global limit. */
    LimitBucket regionPart(Shares shares, LimitBucket whole) {
        return status.region() == null ? shares.fixedBucket(whole) : shares.movingBucket(whole);
    }
}
