package dev.ratelimit.autoconfigure;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.autoconfigure.RateLimitProperties.ClockChoice;
import dev.ratelimit.internal.failure.FailoverStore;
import dev.ratelimit.internal.failure.LoggingBreaker;
import dev.ratelimit.internal.failure.TimeLimitedWaiter;
import dev.ratelimit.internal.local.LeasingStore;
import dev.ratelimit.internal.local.RememberedRefusals;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.memory.MemoryOverrides;
import dev.ratelimit.internal.redis.NodeCounter;
import dev.ratelimit.internal.redis.RedisBackend;
import dev.ratelimit.internal.redis.RedisBackends;
import dev.ratelimit.internal.redis.RedisCoordinator;
import dev.ratelimit.internal.redis.RedisOverrides;
import dev.ratelimit.internal.redis.RedisRegionStore;
import dev.ratelimit.internal.redis.RedisSettings;
import dev.ratelimit.internal.region.MovingShares;
import dev.ratelimit.internal.region.Rebalancer;
import dev.ratelimit.internal.region.ShareWatcher;
import dev.ratelimit.internal.region.Shares;
import dev.ratelimit.internal.store.BackendStore;
import dev.ratelimit.internal.store.Meter;
import dev.ratelimit.internal.store.MicroClock;
import dev.ratelimit.internal.store.OverrideStore;
import dev.ratelimit.internal.store.RegionStore;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.store.Verdict;
import java.time.Clock;
import java.time.Duration;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.function.IntSupplier;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** Builds the chain of stores, and closes its parts in the opposite order. */
final class Storage implements AutoCloseable {
    private static final Duration COORDINATOR_TIMEOUT = Duration.ofSeconds(2);

    private final Deque<Runnable> closers = new ConcurrentLinkedDeque<>();
    private final List<LongConsumer> latencyListeners = new CopyOnWriteArrayList<>();
    private final Settings settings;
    private final MicroClock clock;
    private final @Nullable MicroClock applicationClock;
    private final Parts parts;

    /** {@code intervalClock} times leases, remembered refusals and overrides. */
    record Parts(Store store, OverrideStore overrides, StoreStatus status, MicroClock intervalClock) {}

    /** With no way to connect, the counts are kept in memory. */
    Storage(Settings settings, Clock clock, @Nullable Function<RedisSettings, RedisBackend> connect) {
        this.settings = settings;
        this.clock = MicroClock.of(clock);
        this.applicationClock = settings.typed().redis().clock() == ClockChoice.APPLICATION ? this.clock : null;
        try {
            this.parts = connect == null
                    ? new Parts(
                            memory(Verdict.Source.MEMORY),
                            new MemoryOverrides(this.clock),
                            StoreStatus.memory(),
                            this.clock)
                    : onRedis(connect);
        } catch (RuntimeException e) {
            close();
            throw e;
        }
    }

    Parts parts() {
        return parts;
    }

    void listenToLatency(LongConsumer nanos) {
        latencyListeners.add(nanos);
    }

    /** This region's part of a global limit. */
    Meter regionPart(Meter whole) {
        Shares shares = requireNonNull(settings.region()).shares();
        return parts.status().region() == null ? shares.fixedMeter(whole) : shares.movingMeter(whole);
    }

    private Store memory(Verdict.Source source) {
        return new MemoryBackend(clock, MemoryBackend.DEFAULT_CAPACITY).asStore(source);
    }

    private Parts onRedis(Function<RedisSettings, RedisBackend> connect) {
        RedisBackend redis = open(
                        connect,
                        settings.timeout(),
                        "Each rule follows its on-failure policy until it is back.",
                        nanos -> latencyListeners.forEach(listener -> listener.accept(nanos)))
                .awaitFirstAttempt();
        MicroClock intervalClock = applicationClock == null ? MicroClock.monotonic() : applicationClock;
        IntSupplier instances = instances(redis);
        Store store = new RememberedRefusals(
                new BackendStore(redis, new TimeLimitedWaiter(settings.timeout()), Verdict.Source.REDIS),
                intervalClock,
                settings.typed().rememberRefusals());
        MovingShares moving = null;
        RegionSettings region = settings.region();
        if (region != null && region.coordinator() != null) {
            ShareWatcher watcher = new ShareWatcher(store, region.rebalance());
            moving = movingShares(redis, watcher, region, region.coordinator());
            store = watcher;
        }
        LeasingStore leasing = new LeasingStore(store, intervalClock, instances);
        closers.push(leasing::close);
        return new Parts(
                new FailoverStore(
                        leasing,
                        memory(Verdict.Source.FALLBACK),
                        instances,
                        moving == null ? (caller, meter) -> meter : moving::lastKnown),
                new RedisOverrides(redis, settings.namespaceTag()),
                new StoreStatus("redis", redis::isDegraded, instances, moving),
                intervalClock);
    }

    private RedisBackend open(
            Function<RedisSettings, RedisBackend> connect,
            Duration timeout,
            String consequence,
            LongConsumer latencyNanos) {
        RedisBackend redis = connect.apply(new RedisSettings(
                timeout, applicationClock, server -> new LoggingBreaker(server, consequence, timeout), latencyNanos));
        closers.push(redis::close);
        return redis;
    }

    /** A node with a fixed number still beats, so that those without one count it. */
    private IntSupplier instances(RedisBackend redis) {
        NodeCounter counter = new NodeCounter(redis, settings.namespaceTag());
        closers.push(counter::close);
        Integer fixed = settings.instances();
        return fixed == null ? counter : () -> fixed;
    }

    private MovingShares movingShares(RedisBackend redis, ShareWatcher watcher, RegionSettings region, String url) {
        RedisBackend coordinator = open(
                redisSettings -> Values.read(
                        "region.coordinator",
                        () -> RedisBackends.fromUrl(url, "the region coordinator", redisSettings)),
                COORDINATOR_TIMEOUT,
                "Regional shares don't move until it is back.",
                nanos -> {});
        RegionStore regionStore = new RedisRegionStore(redis, settings.namespaceTag());
        Rebalancer rebalancer = new Rebalancer(
                region.shares(),
                settings.zone(),
                region.rebalance(),
                redis,
                regionStore,
                new RedisCoordinator(coordinator, settings.namespaceTag()));
        MovingShares moving = new MovingShares(rebalancer, watcher, regionStore, region.rebalance());
        closers.push(moving::close);
        return moving;
    }

    @Override
    public void close() {
        for (Runnable closer; (closer = closers.poll()) != null; ) {
            closer.run();
        }
    }
}
