package dev.ratelimit.autoconfigure;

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
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.function.LongConsumer;

/**
 * The chain of stores, and what else the limiter keeps in them.
 *
 * @param decideAlone answers without waiting for Redis
 * @param peekAlone tells what {@code decideAlone} would answer
 * @param intervalClock times leases, remembered refusals and overrides
 * @param latencyListeners are told the round trip of each batch, in nanoseconds
 */
record Storage(
        Store store,
        Function<List<Claim>, List<Verdict>> decideAlone,
        Function<Claim, Verdict> peekAlone,
        BucketAdmin admin,
        OverrideStore overrides,
        StoreStatus status,
        MicroClock intervalClock,
        List<LongConsumer> latencyListeners,
        SharedSlots slots) {
    static Storage inMemory(MicroClock clock) {
        MemoryBackend memory = new MemoryBackend(clock, MemoryBackend.DEFAULT_CAPACITY);
        Store store = new BackendStore(memory, Verdict.Source.MEMORY);
        BucketAdmin admin = new BucketAdmin(memory, Verdict.Source.MEMORY, (caller, buckets) -> {});
        return new Storage(
                store,
                claims -> store.acquire(claims).join(),
                claim -> admin.peek(claim).join(),
                admin,
                new MemoryOverrides(clock),
                StoreStatus.memory(),
                clock,
                new CopyOnWriteArrayList<>(),
                new SharedSlots());
    }

    /** This region's part of a global limit. */
    LimitBucket regionPart(Shares shares, LimitBucket whole) {
        return status.region() == null ? shares.fixedBucket(whole) : shares.movingBucket(whole);
    }
}
