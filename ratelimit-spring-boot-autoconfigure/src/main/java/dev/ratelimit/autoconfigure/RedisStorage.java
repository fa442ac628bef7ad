package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.background.Activity;
import dev.ratelimit.internal.batch.ServerSettings;
import dev.ratelimit.internal.failure.Backstop;
import dev.ratelimit.internal.failure.Breaker;
import dev.ratelimit.internal.failure.CohortTimeouts;
import dev.ratelimit.internal.failure.Diagnosis;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.origin.LoopBursts;
import dev.ratelimit.internal.redis.Heartbeat;
import dev.ratelimit.internal.redis.RedisCoordinator;
import dev.ratelimit.internal.redis.RedisOverrides;
import dev.ratelimit.internal.redis.RedisRegionStore;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.redis.transport.RedisBackends;
import dev.ratelimit.internal.redis.transport.RedisSettings;
import dev.ratelimit.internal.region.MovingShares;
import dev.ratelimit.internal.region.Rebalancer;
import dev.ratelimit.internal.region.ShareWatcher;
import dev.ratelimit.internal.shared.Leases;
import dev.ratelimit.internal.shared.RememberedRefusals;
import dev.ratelimit.internal.shared.SharedStore;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Losses;
import dev.ratelimit.internal.store.RegionStore;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.function.IntConsumer;
import java.util.function.IntSupplier;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** Builds the store over Redis, and starts each part after those that it uses. */
final class RedisStorage {
    private static final Duration COORDINATOR_TIMEOUT = Duration.ofSeconds(2);

    private final Settings settings;
    private final LimiterLifecycle lifecycle;
    private final EngineConfiguration.Threads threads;
    private final MicroClock clock;
    private final SharedSlots slots = new SharedSlots();
    private final Diagnosis diagnosis = new Diagnosis();
    private final @Nullable MicroClock applicationClock;

    RedisStorage(Settings settings, LimiterLifecycle lifecycle, EngineConfiguration.Threads threads, MicroClock clock) {
        this.threads = threads;
        this.settings = settings;
        this.lifecycle = lifecycle;
        this.clock = clock;
        this.applicationClock = settings.typed().redis().usesApplicationClock() ? clock : null;
    }

    Storage open(
            Function<RedisSettings, RedisBackend> connect,
            MemoryBackend memory,
            Losses losses,
            Activity activity,
            IntConsumer outages) {
        List<LongConsumer> latencyListeners = new CopyOnWriteArrayList<>();
        LongConsumer latency = nanos -> latencyListeners.forEach(listener -> listener.accept(nanos));
        String consequence = "Each rule follows its on-failure policy until it is back.";
        RedisBackend redis = connect(connect, settings.timeout(), consequence, latency, outages)
                .awaitFirstAttempt();

        MicroClock intervalClock = applicationClock == null ? MicroClock.monotonic() : applicationClock;
        // A node with a fixed number still beats, so that those without one count it.
        Heartbeat heartbeat =
                lifecycle.run(new Heartbeat(redis, settings.namespaceTag(), activity::wasBusy, diagnosis, losses));
        Integer fixed = settings.instances();
        IntSupplier instances = fixed == null ? heartbeat::nodes : () -> fixed;

        RegionSettings region = settings.region();
        ShareWatcher watcher = null;
        MovingShares moving = null;
        if (region != null && region.coordinator() != null) {
            watcher = new ShareWatcher(region.rebalance());
            moving = movingShares(redis, watcher, region, region.coordinator(), intervalClock);
        }
        SharedStore store = new SharedStore(
                redis,
                new RememberedRefusals(intervalClock, settings.typed().rememberRefusals()),
                new Backstop(
                        memory,
                        clock,
                        intervalClock,
                        instances,
                        slots,
                        moving == null ? (caller, bucket) -> bucket : moving::lastKnown),
                slots);
        return new Storage(
                new BucketAdmin(store, Verdict.Source.REDIS),
                lifecycle.run(new Leases(store, intervalClock, instances)),
                watcher,
                new RedisOverrides(redis, settings.namespaceTag(), heartbeat),
                new StoreStatus("redis", redis::isDegraded, instances, diagnosis::problem, moving),
                clock,
                intervalClock,
                latencyListeners,
                slots);
    }

    private RedisBackend connect(
            Function<RedisSettings, RedisBackend> connect,
            Duration timeout,
            String consequence,
            LongConsumer latencyNanos,
            IntConsumer outages) {
        ServerSettings server = new ServerSettings(
                timeout,
                new CohortTimeouts(timeout, threads.timers()),
                name -> new Breaker(name, consequence, timeout, diagnosis, outages),
                latencyNanos,
                slots::reconnected,
                threads.callbacks()::gather,
                new LoopBursts());
        return lifecycle.run(connect.apply(new RedisSettings(
                server, settings.connectTimeout(), settings.typed().redis().sharded(), applicationClock)));
    }

    private MovingShares movingShares(
            RedisBackend redis, ShareWatcher watcher, RegionSettings region, String url, MicroClock intervalClock) {
        Function<RedisSettings, RedisBackend> connect = own -> Values.read(
                "region.coordinator", () -> RedisBackends.fromUrl(url, null, "the region coordinator", own));
        String consequence = "Regional shares don't move until it is back.";
        RedisBackend remote = connect(connect, COORDINATOR_TIMEOUT, consequence, nanos -> {}, change -> {});
        RedisCoordinator coordinator = new RedisCoordinator(remote, settings.namespaceTag());
        RegionStore regionStore = new RedisRegionStore(redis, settings.namespaceTag());
        Rebalancer rebalancer =
                new Rebalancer(region.shares(), settings.zone(), region.rebalance(), redis, regionStore, coordinator);
        return lifecycle.run(new MovingShares(rebalancer, watcher, regionStore, region.rebalance(), intervalClock));
    }
}
