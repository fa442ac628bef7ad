package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.StoreStatus;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.function.Supplier;

/** The meters. None has a tag for the caller. */
public final class RateLimitMetrics implements MeterBinder, Service {
    private final List<RuleMeters> ruleMeters = new CopyOnWriteArrayList<>();
    private final Periodic registrar = new Periodic("meters", () -> ruleMeters.forEach(RuleMeters::registerCounted));
    private final AtomicBoolean registering = new AtomicBoolean();
    private final Rulebook rulebook;
    private final StoreStatus status;
    private final Consumer<LongConsumer> latencyFeed;

    /** {@code latencyFeed} signs a listener up for the round trip of each batch, in nanoseconds. */
    public RateLimitMetrics(Rulebook rulebook, StoreStatus status, Consumer<LongConsumer> latencyFeed) {
        this.rulebook = rulebook;
        this.status = status;
        this.latencyFeed = latencyFeed;
    }

    @Override
    public void bindTo(MeterRegistry registry) {
        RuleMeters meters = new RuleMeters(registry);
        ruleMeters.add(meters);
        rulebook.watchCounts((rule, counts) -> {
            if (meters.add(rule, counts) && registering.compareAndSet(false, true)) {
                registrar.every(Duration.ofSeconds(1));
            }
        });
        Timer latency = Timer.builder("ratelimit.redis.latency")
                .description("The round trip of one batch to Redis")
                .register(registry);
        latencyFeed.accept(nanos -> latency.record(nanos, TimeUnit.NANOSECONDS));
        gauge(
                registry,
                "ratelimit.degraded",
                "1 while Redis or a shard of it is unusable",
                () -> status.degraded().getAsBoolean() ? 1 : 0);
        gauge(
                registry,
                "ratelimit.instances",
                "The nodes that a fallback limit is divided by",
                status.instances()::getAsInt);
        StoreStatus.Region region = status.region();
        if (region != null) {
            gauge(
                    registry,
                    "ratelimit.shares.stale",
                    "1 while the coordinator or a region is not heard from",
                    () -> region.isStale() ? 1 : 0);
            gauge(
                    registry,
                    "ratelimit.shares.disagreeing",
                    "The regions that have other shares",
                    () -> region.disagreeing().size());
        }
    }

    /** The thread is needed only with many rules. */
    @Override
    public void start() {}

    @Override
    public void close() {
        registrar.close();
    }

    private static void gauge(MeterRegistry registry, String name, String description, Supplier<Number> value) {
        Gauge.builder(name, value).description(description).register(registry);
    }
}
