package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.adaptive.AdaptivePools;
import dev.ratelimit.internal.engine.Router;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.memory.MemoryOverrides;
import dev.ratelimit.internal.memory.MemoryStore;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Scope;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.OverrideStore;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.LongConsumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The store, the layers that rules may put in front of it, and what else the limiter keeps there.
 *
 * @param leases null if there is nothing to lease from
 * @param shareWatcher null unless shares move
 * @param clock tells the time of day
 * @param intervalClock times leases, remembered refusals and overrides
 * @param latencyListeners are told the round trip of each batch, in nanoseconds
 */
record Storage(
        BucketAdmin admin,
        @Nullable Layer leases,
        @Nullable Layer shareWatcher,
        OverrideStore overrides,
        StoreStatus status,
        MicroClock clock,
        MicroClock intervalClock,
        List<LongConsumer> latencyListeners,
        SharedSlots slots) {

    static Storage inMemory(MemoryBackend memory, MicroClock clock) {
        BucketAdmin admin = new BucketAdmin(new MemoryStore(memory, Verdict.Source.MEMORY), Verdict.Source.MEMORY);
        StoreStatus status = new StoreStatus("memory", () -> false, () -> 1, () -> null, null);
        OverrideStore overrides = new MemoryOverrides(clock);
        return new Storage(
                admin, null, null, overrides, status, clock, clock, new CopyOnWriteArrayList<>(), new SharedSlots());
    }

    Router router() {
        return new Router(admin.store());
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
