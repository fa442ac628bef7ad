package dev.ratelimit.bench;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Decisions with insight on and off, and what its summaries take of the heap and of Redis. */
final class InsightCost {

    private static final int KEYS = 10_000;
    private static final int MILLION = 1_000_000;
    static final String[] ON = {"ratelimit.insight.enabled=true", "ratelimit.insight.reveal=key"};

    private InsightCost() {}

    static void run(RedisProcess redis) throws Exception {
        for (String store : List.of("redis", "memory")) {
            if (Options.isWanted("Decisions, " + store)) {
                Supplier<NodeBuilder> builder =
                        () -> Node.withRules(Ours.ROOMY).redis(redis.url()).set("ratelimit.store=" + store);
                Race.run(
                        "Decisions, " + store,
                        Driver.threads(64),
                        KEYS,
                        List.of(redis.cli()),
                        Ours.of("Insight on", builder.get().set(ON), Contender.API_KEYS::get, true),
                        Ours.of("Off", builder.get(), Contender.API_KEYS::get, true));
            }
        }
        if (Options.isWanted("Size")) {
            System.out.printf("%n| In one minute | Heap at its fullest, MB | In Redis, KB |%n|---|--:|--:|%n");
            size(redis, 1, KEYS);
            size(redis, 1, MILLION);
            size(redis, KEYS, MILLION);
        }
    }

    /** The rules are unlimited, so that the summaries are all that is kept. */
    private static void size(RedisProcess redis, int rules, int callers) {
        redis.cli().run("FLUSHALL");
        String yaml = IntStream.range(0, rules)
                .mapToObj(i -> "r" + i + ": {limit: unlimited}\n")
                .collect(Collectors.joining());
        try (Node node = Node.withRules(yaml)
                .redis(redis.url())
                .clock(new TestClock())
                .set(ON)
                .plain()) {
            double heapBefore = Footprints.heapMegabytes();
            double redisBefore = redis.cli().info("used_memory_dataset:");
            double fullest = 0;
            for (int i = 0; i < MILLION; i++) {
                node.limiter().tryAcquire("r" + i % rules, Contender.apiKey(i % callers));
                fullest = i > MILLION - 10_000 && i % 1_000 == 0
                        ? Math.max(fullest, Footprints.heapMegabytes())
                        : fullest;
            }
            Waits.sleep(Duration.ofSeconds(15));
            System.out.printf(
                    Locale.ROOT,
                    "| %,d callers, %,d rules | %.1f | %,.0f |%n",
                    callers,
                    rules,
                    Math.max(fullest, Footprints.heapMegabytes()) - heapBefore,
                    (redis.cli().info("used_memory_dataset:") - redisBefore) / 1024);
        }
    }
}
