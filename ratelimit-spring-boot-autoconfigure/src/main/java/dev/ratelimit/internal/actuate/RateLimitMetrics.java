package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.adaptive.AdaptivePool;
import dev.ratelimit.internal.adaptive.AdaptivePools;
import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.region.MovingShares;
import dev.ratelimit.internal.region.Regions;
import dev.ratelimit.internal.rule.StoreName;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.DataLoss;
import dev.ratelimit.internal.store.StoreStatus;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import java.util.function.ToIntFunction;

/** The meters. None has a tag for the caller. */
public final class RateLimitMetrics implements MeterBinder, AutoCloseable {
    private final List<RuleMeters> ruleMeters = new CopyOnWriteArrayList<>();
    // The registrar's thread starts only in an application with many rules.
    private final Periodic registrar = new Periodic("meters", () -> ruleMeters.forEach(RuleMeters::registerCounted));
    private final Rulebook rulebook;
    private final AdaptivePools pools;
    private final Regions regions;
    private final StoreStatus status;
    private final DataLoss dataLoss;
    private final Map<StoreName, List<LongConsumer>> latencyListeners;

    /** Each store's {@code latencyListeners} are told the round trip of each batch, in nanoseconds. */
    public RateLimitMetrics(
            Rulebook rulebook,
            AdaptivePools pools,
            Regions regions,
            StoreStatus status,
            DataLoss dataLoss,
            Map<StoreName, List<LongConsumer>> latencyListeners) {
        this.dataLoss = dataLoss;
        this.rulebook = rulebook;
        this.pools = pools;
        this.regions = regions;
        this.status = status;
        this.latencyListeners = latencyListeners;
    }

    @Override
    public void bindTo(MeterRegistry registry) {
        boolean usesPostgres = latencyListeners.containsKey(StoreName.POSTGRES);
        RuleMeters meters = new RuleMeters(registry, usesPostgres);
        ruleMeters.add(meters);
        rulebook.watchCounts((rule, counts) -> {
            if (meters.add(rule, counts)) {
                registrar.every(Duration.ofSeconds(1));
            }
        });
        rulebook.watchActive(rule -> {
            if (rule.isAdaptive()) {
                poolGauge("ratelimit.adaptive.limit", rule.name(), AdaptivePool::limit)
                        .description("How many calls may run at once on this node")
                        .register(registry);
                poolGauge("ratelimit.adaptive.running", rule.name(), AdaptivePool::running)
                        .description("How many calls are running on this node")
                        .register(registry);
            }
        });
        timeBatches(StoreName.REDIS, registry);
        if (usesPostgres) {
            timeBatches(StoreName.POSTGRES, registry);
        }
        Gauge.builder("ratelimit.degraded", () -> status.degraded().getAsBoolean() ? 1 : 0)
                .description("1 while a store or a shard of it is unusable")
                .register(registry);
        Gauge.builder("ratelimit.instances", status.instances()::getAsInt)
                .description("The nodes that a fallback limit is divided by")
                .register(registry);
        FunctionCounter.builder("ratelimit.memory.evictions", dataLoss.evictions(), LongAdder::sum)
                .description("Counts and bans that the in-memory store dropped for lack of room")
                .register(registry);
        FunctionCounter.builder("ratelimit.store.resets", dataLoss.resets(), LongAdder::sum)
                .description("Times that the store was found to have lost its data")
                .register(registry);
        MovingShares region = regions.moving();
        if (region != null) {
            Gauge.builder("ratelimit.shares.stale", () -> region.isStale() ? 1 : 0)
                    .description("1 while the coordinator or a region is not heard from")
                    .register(registry);
            Gauge.builder(
                            "ratelimit.shares.disagreeing",
                            () -> region.disagreeing().size())
                    .description("The regions that have other shares")
                    .register(registry);
        }
    }

    private void timeBatches(StoreName store, MeterRegistry registry) {
        Timer latency = Timer.builder("ratelimit." + Text.spell(store) + ".latency")
                .description("The round trip of one batch to " + store.title())
                .register(registry);
        List<LongConsumer> listeners = latencyListeners.get(store);
        if (listeners != null) {
            listeners.add(nanos -> latency.record(nanos, TimeUnit.NANOSECONDS));
        }
    }

    @Override
    public void close() {
        registrar.close();
    }

    private Gauge.Builder<?> poolGauge(String name, String rule, ToIntFunction<AdaptivePool> value) {
        Supplier<Number> reading = () -> {
            ActiveRule active = rulebook.find(rule);
            AdaptivePool pool = active == null ? null : pools.find(active.budgetOfPlan(null));
            return pool == null ? Double.NaN : value.applyAsInt(pool);
        };
        return Gauge.builder(name, reading).tag("rule", rule);
    }
}
