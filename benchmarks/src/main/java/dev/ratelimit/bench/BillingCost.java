package dev.ratelimit.bench;

import dev.ratelimit.Attempt;
import dev.ratelimit.Billing;
import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.PostgresProcess;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.time.Instant;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.HdrHistogram.Histogram;
import org.springframework.util.Assert;

/** A billed rule beside a plain fixed window, and the export of a million customers beside decisions. */
final class BillingCost {

    private static final String PLAIN = "r: {key: user, algorithm: fixed-window, limit: 1000000000/month}";
    static final String BILLED = billed(PLAIN);
    private static final String WITH_RATE = PLAIN.replace("1000000000/month", "[1000000000/min, 1000000000/month]");
    private static final Driver THREADS = Driver.threads(64);
    private static final int KEYS = 10_000;
    private static final int CUSTOMERS = Integer.getInteger("customers", 1_000_000);

    private BillingCost() {}

    static void run(RedisProcess redis) throws Exception {
        redis.cli().run("CONFIG", "SET", "appendonly", "yes");
        try (PostgresProcess postgres = new PostgresProcess().start()) {
            Map<String, UnaryOperator<NodeBuilder>> stores = new LinkedHashMap<>();
            stores.put("Redis", builder -> builder.redis(redis.url()).set("ratelimit.store=redis"));
            stores.put(
                    "PostgreSQL",
                    builder -> builder.set(
                            "ratelimit.store=postgres",
                            "ratelimit.postgres.url=" + postgres.sql().url()));
            stores.put("Memory", builder -> builder.set("ratelimit.store=memory", "ratelimit.memory.capacity=3000000"));
            for (Map.Entry<String, UnaryOperator<NodeBuilder>> store : stores.entrySet()) {
                UnaryOperator<NodeBuilder> on = store.getValue();
                race(
                        "Decisions, " + store.getKey(),
                        KEYS,
                        redis,
                        () -> deciding("Billed", on, BILLED),
                        () -> deciding("Plain", on, PLAIN));
                race(
                        "Beside a rate, " + store.getKey(),
                        KEYS,
                        redis,
                        () -> deciding("Billed", on, billed(WITH_RATE)),
                        () -> deciding("Plain", on, WITH_RATE));
                race(
                        "Reserved and settled, " + store.getKey(),
                        KEYS,
                        redis,
                        () -> settling("Billed", on, BILLED),
                        () -> settling("Plain", on, PLAIN));
                race(
                        "One customer, " + store.getKey(),
                        1,
                        redis,
                        () -> deciding("Billed", on, BILLED),
                        () -> deciding("Plain", on, PLAIN));
                race(
                        "History, " + store.getKey(),
                        1,
                        redis,
                        () -> withHistory("900 closed grants and 100 periods", on, 100),
                        () -> withHistory("New", on, 0));
                if (Options.isWanted("Four nodes, " + store.getKey())
                        && !store.getKey().equals("Memory")) {
                    fourNodes(store.getKey(), on);
                }
                if (Options.isWanted("Export, " + store.getKey())) {
                    export(
                            store.getKey(),
                            store.getValue().apply(Node.withRules(BILLED)).plain());
                }
            }
        }
        if (Options.isWanted("Outage")) {
            BillingOutage.run();
        }
    }

    /** Each node builder has an application's name of its own, and so a ledger. */
    private static String billed(String rule) {
        return rule.replace("}", ", billed: true, ledger: '${spring.application.name}'}");
    }

    private static void race(
            String title, int keys, RedisProcess redis, Supplier<Contender> one, Supplier<Contender> other)
            throws Exception {
        if (Options.isWanted(title)) {
            Race.run(title, THREADS, keys, List.of(redis.cli()), one.get(), other.get());
        }
    }

    private static Contender deciding(String name, UnaryOperator<NodeBuilder> on, String rule) {
        return Ours.of(name, on.apply(Node.withRules(rule)), Contender.API_KEYS::get, true);
    }

    private static Contender settling(String name, UnaryOperator<NodeBuilder> on, String rule) {
        Node node = on.apply(Node.withRules(rule)).plain();
        Attempt attempt = node.limiter().attempt("r").cost(10);
        return new Contender(
                name,
                key -> {
                    try (Decision decision =
                            attempt.key(Contender.API_KEYS.get(key)).reserve()) {
                        decision.settle(1);
                        return decision.isAllowed();
                    }
                },
                () -> Ours.close(node));
    }

    private static Contender withHistory(String name, UnaryOperator<NodeBuilder> on, int days) {
        TestClock clock = new TestClock();
        Node node = on.apply(Node.withRules(BILLED.replace("1000000000/month", "0/day overage unlimited")))
                .clock(clock)
                .set("ratelimit.billing.keep=366d")
                .plain();
        Billing billing = node.bean(Billing.class);
        for (int day = 0; day < days; day++) {
            for (int grant = 0; grant < 9; grant++) {
                billing.grant("r", "acme", day + "-" + grant, 1, null);
            }
            node.served(9, "r", "acme");
            clock.advance(Duration.ofDays(1));
        }
        Assert.state(billing.statements("r", "acme").size() == days, "The periods are not kept");
        RateLimiter limiter = node.limiter();
        return new Contender(name, key -> limiter.tryAcquire("r", "acme").isAllowed(), () -> Ours.close(node));
    }

    private static void fourNodes(String store, UnaryOperator<NodeBuilder> on) {
        NodeBuilder builder =
                on.apply(Node.withRules(BILLED.replace("1000000000/month", "100000/month overage 20000")));
        List<Node> nodes = Stream.generate(builder::plain).limit(4).toList();
        Billing billing = nodes.get(0).bean(Billing.class);
        long startNanos = System.nanoTime();
        long served = Parallel.count(64, 200_000, i -> {
            if (i % 1_000 == 0 && i < 30_000) {
                billing.grant("r", "acme", "pay-" + i, 1_000, null);
            }
            return nodes.get(i % 4).served(1, "r", "acme") == 1;
        });
        System.out.printf(
                Locale.ROOT,
                "%nOn %s, four nodes ask 200,000 times in %.1f s for 150,000 units, and serve %,d. %s.%n",
                store,
                (System.nanoTime() - startNanos) / 1e9,
                served,
                billing.statement("r", "acme"));
        nodes.forEach(Ours::close);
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
