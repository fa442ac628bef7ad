package dev.ratelimit.bench;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import io.github.bucket4j.Bandwidth;
import io.github.bucket4j.BucketConfiguration;
import io.github.bucket4j.distributed.proxy.optimization.Optimizations;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Ordinary rules on Redis: each against a single token bucket, and a mix of them against Bucket4j. */
final class RuleMix {
    private static final int KEYS = 10_000;
    private static final Duration ROUND = Duration.ofMillis(750);
    // The two limits have the periods of the README's rule, and bursts so large that they never refuse.
    private static final String RULES = """
            bucket: {limit: 1000/day burst 1000000000}
            fixed: {limit: 1000000/min, algorithm: fixed-window}
            sliding: {limit: 1000000/min, algorithm: sliding-window}
            two: {limit: [20/s burst 1000000000, 5000/h burst 1000000000]}
            ban: {limit: 1000/day burst 1000000000, ban: 10m}
            """;
    private static final List<String> ORDINARY = List.of("bucket", "two", "fixed", "ban");

    private RuleMix() {}

    static void run(RedisProcess redis) throws Exception {
        Node node = Node.withRules(RULES).redis(redis.url()).plain();
        RateLimiter limiter = node.limiter();
        race("Rules, 512 in flight", Driver.inFlight(512), redis, () -> new Contender[] {
            ours(limiter, "One token bucket", key -> "bucket"),
            ours(limiter, "A fixed window", key -> "fixed"),
            ours(limiter, "A sliding window", key -> "sliding"),
            ours(limiter, "Two limits", key -> "two"),
            ours(limiter, "A bucket with a ban", key -> "ban"),
            ours(limiter, "One call in twenty on a window", key -> key % 20 == 0 ? "fixed" : "bucket")
        });
        race("A mix, 512 in flight", Driver.inFlight(512), redis, () -> mixed(limiter, redis.url()));
        race("A mix, 64 threads", Driver.threads(64), redis, () -> mixed(limiter, redis.url()));
        Ours.close(node);
    }

    /** Bucket4j has no ban, so it gets the bucket alone there. */
    private static Contender[] mixed(RateLimiter limiter, String url) {
        BucketConfiguration bucket = limits(greedy(1000, Duration.ofDays(1)));
        List<BucketConfiguration> nearest = List.of(
                bucket,
                limits(greedy(20, Duration.ofSeconds(1)), greedy(5000, Duration.ofHours(1))),
                limits(Bandwidth.builder()
                        .capacity(1_000_000)
                        .refillIntervallyAligned(1_000_000, Duration.ofMinutes(1), Instant.EPOCH)
                        .build()),
                bucket);
        return new Contender[] {
            Peers.bucket4j(url, "Bucket4j", "", null, nearest),
            Peers.bucket4j(url, "Bucket4j, batching", "b", Optimizations.batching(), nearest),
            ours(limiter, "ratelimit", key -> ORDINARY.get(key % ORDINARY.size()))
        };
    }

    private static Bandwidth greedy(long count, Duration period) {
        return Bandwidth.builder()
                .capacity(1_000_000_000)
                .refillGreedy(count, period)
                .build();
    }

    private static BucketConfiguration limits(Bandwidth... limits) {
        return new BucketConfiguration(List.of(limits));
    }

    private static Contender ours(RateLimiter limiter, String name, IntFunction<String> ruleOf) {
        return new Contender(
                name,
                key -> limiter.tryAcquire(ruleOf.apply(key), Contender.API_KEYS.get(key))
                        .isAllowed(),
                key -> limiter.attempt(ruleOf.apply(key))
                        .key(Contender.API_KEYS.get(key))
                        .acquireAsync()
                        .thenApply(Decision::isAllowed),
                () -> {});
    }

    private static void race(String title, Driver driver, RedisProcess redis, Supplier<Contender[]> contenders)
            throws Exception {
        if (!Options.isWanted(title)) {
            return;
        }
        Map<String, List<Round>> rounds = Race.rounds(ROUND, driver, KEYS, List.of(redis.cli()), contenders.get());
        List<Round> first = rounds.values().iterator().next();
        System.out.printf(
                "%n### %s, 10,000 keys%n%n| | Decisions/s (range) | Redis CPU µs | This ÷ first row (middle half) |%n|---|--:|--:|--:|%n",
                title);
        rounds.forEach((name, results) -> System.out.printf(
                Locale.ROOT,
                "| %s | %s | %.2f | %s |%n",
                name,
                Race.withRange(results, Round::perSecond),
                Race.median(results, Round::redisCpuMicros),
                Race.withMiddleHalf(
                        IntStream.range(0, results.size()).boxed().toList(),
                        round -> results.get(round).perSecond()
                                / first.get(round).perSecond())));
    }
}
