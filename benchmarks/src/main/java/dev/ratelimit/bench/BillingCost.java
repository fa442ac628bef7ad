package dev.ratelimit.bench;

import dev.ratelimit.Billing;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.PostgresProcess;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.time.Instant;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.HdrHistogram.Histogram;
import org.springframework.util.Assert;

/** A billed rule beside a plain fixed window, and the export of a million customers beside decisions. */
final class BillingCost {

    private static final String PLAIN = "r: {key: user, algorithm: fixed-window, limit: 1000000000/month}";
    private static final String BILLED = PLAIN.replace("}", ", billed: true}");
    private static final Driver THREADS = Driver.threads(64);
    private static final int KEYS = 10_000;
    private static final int CUSTOMERS = Integer.getInteger("customers", 1_000_000);

    private BillingCost() {}

    static void run(RedisProcess redis) throws Exception {
        try (PostgresProcess postgres = new PostgresProcess().start()) {
            Map<String, UnaryOperator<NodeBuilder>> stores = new LinkedHashMap<>();
            stores.put("Redis", builder -> builder.redis(redis.url()));
            stores.put(
                    "PostgreSQL",
                    builder -> builder.set(
                            "ratelimit.store=postgres",
                            "ratelimit.postgres.url=" + postgres.sql().url()));
            stores.put("Memory", builder -> builder.set("ratelimit.store=memory", "ratelimit.memory.capacity=3000000"));
            for (Map.Entry<String, UnaryOperator<NodeBuilder>> store : stores.entrySet()) {
                if (Options.isWanted("Decisions, " + store.getKey())) {
                    Race.run(
                            "Decisions, " + store.getKey(),
                            THREADS,
                            KEYS,
                            List.of(redis.cli()),
                            Ours.of(
                                    "Billed",
                                    store.getValue().apply(Node.withRules(BILLED)),
                                    Contender.API_KEYS::get,
                                    true),
                            Ours.of(
                                    "Plain",
                                    store.getValue().apply(Node.withRules(PLAIN)),
                                    Contender.API_KEYS::get,
                                    true));
                }
                if (Options.isWanted("Export, " + store.getKey())) {
                    export(
                            store.getKey(),
                            store.getValue().apply(Node.withRules(BILLED)).plain());
                }
            }
        }
    }

    private static void export(String store, Node node) {
        Parallel.map(
                256,
                1000,
                block -> IntStream.range(block * (CUSTOMERS / 1000), (block + 1) * (CUSTOMERS / 1000))
                        .allMatch(key -> node.served(1, "r", Contender.apiKey(key)) == 1));
        Contender decisions = new Contender("", key -> node.served(1, "r", Contender.apiKey(key)) == 1, () -> {});
        Histogram calm = decideUntil(decisions, CompletableFuture.runAsync(() -> Waits.sleep(Duration.ofSeconds(5))));
        long startNanos = System.nanoTime();
        CompletableFuture<Long> exported =
                CompletableFuture.supplyAsync(() -> statements(node).count());
        Histogram beside = decideUntil(decisions, exported);
        double seconds = (System.nanoTime() - startNanos) / 1e9;
        Assert.state(exported.join() == CUSTOMERS, "The export has " + exported.join() + " statements");
        // In a second pass, since collecting the garbage would stop the decisions.
        double heapBefore = Footprints.heapMegabytes();
        Iterator<?> again = statements(node).iterator();
        IntStream.range(0, CUSTOMERS * 9 / 10).forEach(i -> again.next());
        double heapNearTheEnd = Footprints.heapMegabytes();
        again.next();
        System.out.printf(
                Locale.ROOT,
                "%n%s exports %,d customers in %.1f s. The heap holds %.1f MB before, and %.1f MB at nine tenths. A decision's p99 is"
                        + " %.1f ms alone and %.1f ms beside it, and the slowest take %.0f ms and %.0f ms.%n",
                store,
                CUSTOMERS,
                seconds,
                heapBefore,
                heapNearTheEnd,
                calm.getValueAtPercentile(99) / 1e6,
                beside.getValueAtPercentile(99) / 1e6,
                calm.getMaxValue() / 1e6,
                beside.getMaxValue() / 1e6);
        Ours.close(node);
    }

    private static Stream<?> statements(Node node) {
        return node.bean(Billing.class).statements("r", Instant.MIN, Instant.MAX);
    }

    private static Histogram decideUntil(Contender decisions, CompletableFuture<?> done) {
        Histogram all = new Histogram(3);
        while (!done.isDone()) {
            all.add(Driver.threads(4)
                    .call(
                            decisions,
                            KEYS,
                            System.nanoTime() + Duration.ofMillis(500).toNanos()));
        }
        return all;
    }
}
