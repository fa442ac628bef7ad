package dev.ratelimit.testing;

import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Reading;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.List;
import java.util.stream.IntStream;
import org.springframework.context.ConfigurableApplicationContext;

/** A running application with the starter in it. */
public final class Node extends Http implements AutoCloseable {
    private final ConfigurableApplicationContext context;

    Node(ConfigurableApplicationContext context) {
        super(context.getEnvironment().getProperty("local.server.port", Integer.class, 0));
        this.context = context;
    }

    /** Begins a node with the given YAML under {@code ratelimit.rules}. */
    public static NodeBuilder withRules(String rules) {
        return new NodeBuilder().yaml("ratelimit:\n  rules:\n" + rules.indent(4));
    }

    public ConfigurableApplicationContext context() {
        return context;
    }

    public <T> T bean(Class<T> type) {
        return context.getBean(type);
    }

    public RateLimiter limiter() {
        return bean(RateLimiter.class);
    }

    /** How many of so many calls to the API are allowed. */
    public long served(int times, String rule, String key) {
        RateLimiter limiter = limiter();
        return IntStream.range(0, times)
                .filter(i -> limiter.tryAcquire(rule, key).isAllowed())
                .count();
    }

    /** What the store has left under a rule's limits, for a caller such as {@code ip=127.0.0.1}. Spends nothing. */
    public List<Long> left(String rule, String caller) {
        String[] sides = caller.split("=", 2);
        Caller counted = bean(Callers.class).of(new Caller.Value(sides[0], sides[1]));
        Budget budget = bean(Rulebook.class).get(rule).budgetOfPlan(null);
        return bean(BucketAdmin.class).peek(new Claim(budget, counted, 0, false)).join().readings().stream()
                .map(Reading::remaining)
                .toList();
    }

    public double gauge(String name) {
        return bean(MeterRegistry.class).get(name).gauge().value();
    }

    public double count(String name, String... tags) {
        return bean(MeterRegistry.class).find(name).tags(tags).functionCounters().stream()
                .mapToDouble(FunctionCounter::count)
                .sum();
    }

    public List<String> warnings() {
        return bean(Warnings.class).standing();
    }

    public boolean isDegraded() {
        return gauge("ratelimit.degraded") > 0;
    }

    @Override
    public void close() {
        context.close();
    }
}
