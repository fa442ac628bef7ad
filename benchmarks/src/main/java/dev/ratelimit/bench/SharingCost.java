package dev.ratelimit.bench;

import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.adaptive.AdaptivePool;
import dev.ratelimit.internal.adaptive.JvmProcessors;
import dev.ratelimit.internal.time.MicroClock;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.util.Assert;

/** What an adaptive limit and fair shares cost a decision. */
final class SharingCost {
    private static final int CALLS = 1_000_000;

    private SharingCost() {}

    static void run(RedisProcess redis) throws Exception {
        try (Node node = Node.withRules("plain: {limit: adaptive}\nfair: {limit: adaptive, fair-by: user}")
                .redis(redis.url())
                .plain()) {
            System.out.printf("%n### An adaptive decision and its release, on one thread%n%n| | ns |%n|---|--:|%n");
            MicroClock clock = MicroClock.monotonic();
            AdaptivePool pool = new AdaptivePool("r", 1, 1000, clock, new JvmProcessors());
            time("The pool alone", call -> {
                pool.tryAcquire(call, null, 1, 0);
                pool.release(call);
            });
            RateLimiter limiter = node.limiter();
            time(
                    "Through `RateLimiter`",
                    call -> limiter.tryAcquire("plain", null).close());
            time(
                    "The same, with `fair-by` and 100 callers",
                    call -> limiter.tryAcquire("fair", Contender.API_KEYS.get(call % 100))
                            .close());
            Assert.state(node.count("ratelimit.sources", "source", "redis") == 0, "An adaptive rule asked Redis");
        }
        String rate = "r: {limit: 1000000/s burst 100000000";
        Race.run(
                "Shares, 64 threads, 100 callers",
                Driver.threads(64),
                100,
                List.of(redis.cli()),
                Ours.on(redis.url(), "One budget, `fair-by`", rate + ", fair-by: user}"),
                Ours.on(redis.url(), "A budget each", rate + "}"),
                Ours.of("One budget", Node.withRules(rate + "}").redis(redis.url()), key -> "all", true));
    }

    private static void time(String name, IntConsumer call) {
        List<Double> rounds = Stream.generate(() -> {
                    long start = System.nanoTime();
                    IntStream.range(0, CALLS).forEach(call);
                    return (double) (System.nanoTime() - start) / CALLS;
                })
                .limit(Race.ROUNDS + 2L)
                .toList();
        System.out.printf("| %s | %s |%n", name, Race.withRange(rounds.subList(2, rounds.size()), Double::doubleValue));
    }
}
