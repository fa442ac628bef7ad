package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.failure.FailoverStore;
import dev.ratelimit.internal.failure.LoggingBreaker;
import dev.ratelimit.internal.failure.TimeLimitedBackend;
import dev.ratelimit.internal.local.LeasingStore;
import dev.ratelimit.internal.local.RememberedRefusals;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.redis.NodeCounter;
import dev.ratelimit.internal.redis.RedisCoordinator;
import dev.ratelimit.internal.redis.RedisOverrides;
import dev.ratelimit.internal.redis.RedisRegionStore;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.redis.transport.RedisBackends;
import dev.ratelimit.internal.redis.transport.RedisSettings;
import dev.ratelimit.internal.region.MovingShares;
import dev.ratelimit.internal.region.Rebalancer;
import dev.ratelimit.internal.region.ShareWatcher;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.BackendStore;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.RegionStore;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.function.IntSupplier;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** Builds the chain of stores over Redis, and starts each part after those that it uses. */
final class RedisStorage {
    private static final Duration COORDINATOR_TIMEOUT = Duration.ofSeconds(2);

    private final Settings settings;
    private final LimiterLifecycle lifecycle;
    private final MicroClock clock;
    private final @Nullable MicroClock applicationClock;

    RedisStorage(Settings settings, LimiterLifecycle lifecycle, MicroClock clock) {
        this.settings = settings;
        this.lifecycle = lifecycle;
        this.clock = clock;
        this.applicationClock =
                settings.typed().redis().clock() == RateLimitProperties.ClockChoice.APPLICATION ? clock : null;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The backstop answers at once.
    Storage open(Function<RedisSettings, RedisBackend> connect, Timers timers) {
        List<LongConsumer> latencyListeners = new CopyOnWriteArrayList<>();
        RedisBackend redis = connect(
                        connect,
                        settings.timeout(),
                        "Each rule follows its on-failure policy until it is back.",
                        nanos -> latencyListeners.forEach(listener -> listener.accept(nanos)))
                .awaitFirstAttempt();
        Backend timed = new TimeLimitedBackend(redis, settings.timeout(), timers);
        MicroClock intervalClock = applicationClock == null ? MicroClock.monotonic() : applicationClock;
        IntSupplier instances = instances(redis);
        RememberedRefusals refusals = new RememberedRefusals(
                new BackendStore(timed, Verdict.Source.REDIS),
                intervalClock,
                settings.typed().rememberRefusals());
        Store shared = refusals;
        MovingShares moving = null;
        RegionSettings region = settings.region();
        if (region != null && region.coordinator() != null) {
            ShareWatcher watcher = new ShareWatcher(shared, region.rebalance());
            moving = movingShares(redis, watcher, region, region.coordinator(), intervalClock);
            shared = watcher;
        }
        MemoryBackend backstop = new MemoryBackend(clock, MemoryBackend.DEFAULT_CAPACITY);
        FailoverStore failover = new FailoverStore(
                lifecycle.run(new LeasingStore(shared, intervalClock, instances)),
                new BackendStore(backstop, Verdict.Source.FALLBACK),
                refusals::upheldInOutage,
                instances,
                moving == null ? (caller, bucket) -> bucket : moving::lastKnown);
        BucketAdmin admin = new BucketAdmin(timed, Verdict.Source.REDIS, (caller, buckets) -> {
            refusals.forget(caller);
            backstop.submit(Command.on(Command.Op.CLEAR, caller, buckets, 0));
        });
        return new Storage(
                failover,
                failover::decideAlone,
                admin,
                new RedisOverrides(redis, settings.namespaceTag()),
                new StoreStatus("redis", redis::isDegraded, instances, moving),
                intervalClock,
                latencyListeners);
    }

    private RedisBackend connect(
            Function<RedisSettings, RedisBackend> connect,
            Duration timeout,
            String consequence,
            LongConsumer latencyNanos) {
        return lifecycle.run(connect.apply(new RedisSettings(
                timeout, applicationClock, server -> new LoggingBreaker(server, consequence, timeout), latencyNanos)));
    }

    /** A node with a fixed number still beats, so that those without one count it. */
    private IntSupplier instances(RedisBackend redis) {
        NodeCounter counter = lifecycle.run(new NodeCounter(redis, settings.namespaceTag()));
        Integer fixed = settings.instances();
        return fixed == null ? counter : () -> fixed;
    }

    private MovingShares movingShares(
            RedisBackend redis, ShareWatcher watcher, RegionSettings region, String url, MicroClock intervalClock) {
        RedisBackend coordinator = connect(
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
        return lifecycle.run(new MovingShares(rebalancer, watcher, regionStore, region.rebalance(), intervalClock));
    }
}
