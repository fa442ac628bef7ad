package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.RuleCounts;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.store.Verdict;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.function.Supplier;

/** The meters. None has a tag for the caller. */
public final class RateLimitMetrics implements MeterBinder {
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
        rulebook.watchCounts((rule, counts) -> bindRule(registry, rule, counts));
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

    private static void bindRule(MeterRegistry registry, String rule, RuleCounts counts) {
        for (RuleCounts.Outcome outcome : RuleCounts.Outcome.values()) {
            counter("ratelimit.decisions", "Decisions by outcome", rule, counts.of(outcome))
                    .tag("outcome", Text.spell(outcome))
                    .register(registry);
        }
        for (Verdict.Source source : Verdict.Source.values()) {
            counter("ratelimit.sources", "Decisions by where they were made", rule, counts.of(source))
                    .tag("source", Text.spell(source))
                    .register(registry);
        }
        counter("ratelimit.fallbacks", "Decisions that on-failure made", rule, counts.of(Verdict.Source.FALLBACK))
                .register(registry);
    }

    private static FunctionCounter.Builder<LongAdder> counter(
            String name, String description, String rule, LongAdder count) {
        return FunctionCounter.builder(name, count, LongAdder::sum)
                .description(description)
                .tag("rule", rule);
    }

    private static void gauge(MeterRegistry registry, String name, String description, Supplier<Number> value) {
        Gauge.builder(name, value).description(description).register(registry);
    }
}
