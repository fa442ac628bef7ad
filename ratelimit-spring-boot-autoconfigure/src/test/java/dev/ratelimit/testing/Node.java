package dev.ratelimit.testing;

import dev.ratelimit.RateLimiter;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.MeterRegistry;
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

    public double gauge(String name) {
        return bean(MeterRegistry.class).get(name).gauge().value();
    }

    public double count(String name, String... tags) {
        return bean(MeterRegistry.class).find(name).tags(tags).functionCounters().stream()
                .mapToDouble(FunctionCounter::count)
                .sum();
    }

    public boolean isDegraded() {
        return gauge("ratelimit.degraded") > 0;
    }

    @Override
    public void close() {
        context.close();
    }
}
