package dev.ratelimit.bench;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import io.github.bucket4j.Bucket;
import io.github.resilience4j.ratelimiter.RateLimiterConfig;
import io.github.resilience4j.ratelimiter.internal.AtomicRateLimiter;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.springframework.util.Assert;

/**
 * The in-memory store beside the in-process peers. Each case has a JVM of its own, in which its sides take turns. A
 * call takes about as long as reading the clock, so only whole rounds are timed.
 */
public final class InProcess {

    private static final int KEYS = 10_000;
    private static final int CALLS_PER_ROUND = 1_000_000;
    private static final int ROUNDS = Integer.getInteger("rounds", 15);
    private static final String BUCKET = Ours.ROOMY;

    private enum Case {
        BUCKET_10K("A token bucket", KEYS, 1, () -> inCode(BUCKET)),
        BUCKET_200K("The same on 200,000 keys", 200_000, 1, () -> inCode(BUCKET)),
        ONE_KEY("The same on one key", 1, 1, () -> inCode(BUCKET)),
        TWO_THREADS("The same on two threads", KEYS, 2, () -> inCode(BUCKET)),
        WINDOW("A fixed window", KEYS, 1, () -> inCode("r: {limit: 1000000000/day, algorithm: fixed-window}")),
        TWO_LIMITS("Two limits", KEYS, 1, () -> inCode("r: {limit: [1000/h burst 1000000000, 1000000000/day]}")),
        SLOT("A slot, with its release", KEYS, 1, InProcess::inSlot),
        BILLED("A billed rule", KEYS, 1, () -> inCode(BillingCost.BILLED)),
        ANNOTATION("`@RateLimited` with a SpEL key", KEYS, 1, InProcess::annotated),
        REFUSED("A refused call", KEYS, 1, InProcess::refused),
        INSIGHT("A token bucket with insight on", KEYS, 1, () -> inCode(BUCKET, InsightCost.ON));

        private final String title;
        private final int keys;
        private final int threads;

        @SuppressWarnings("ImmutableEnumChecker") // It keeps no state.
        private final Supplier<Predicate<String>> ours;

        Case(String title, int keys, int threads, Supplier<Predicate<String>> ours) {
            this.title = title;
            this.keys = keys;
            this.threads = threads;
            this.ours = ours;
        }
    }

    private record Timing(double nanos, double bytes) {}

    /** The bean whose method is limited. */
    public static class Service {

        @RateLimited(value = "r", key = "#key")
        public boolean serve(String key) {
            return true;
        }
    }

    private InProcess() {}

    static void print() throws IOException {
        System.out.printf("%n### In memory%n%n| | Ours, ns | Bytes | Bucket4j, ns | Against Bucket4j (middle half)"
                + " | Against Resilience4j | Against our plain bucket |%n|---|--:|--:|--:|--:|--:|--:|%n");
        for (Case each : Options.picked(Case.values(), each -> each.title)) {
            System.out.printf(
                    "| %s | %s |%n", each.title, Build.current().ask(Build.FIXED_HEAP, InProcess.class, each.name()));
        }
    }

    /** It is given the case's name. */
    public static void main(String[] arguments) throws IOException {
        Benchmarks.exitOnFailure();
        Case own = Case.valueOf(arguments[0]);
        String[] keys = IntStream.range(0, own.keys).mapToObj(Contender::apiKey).toArray(String[]::new);
        List<Predicate<String>> sides = new ArrayList<>(List.of(own.ours.get(), bucket4j(), resilience4j()));
        if (own == Case.INSIGHT) {
            sides.add(inCode(BUCKET));
        }
        List<List<Timing>> rounds = new ArrayList<>();
        for (int round = -Options.warmUpRounds(5); round < ROUNDS; round++) {
            List<Timing> timings =
                    sides.stream().map(side -> time(side, keys, own.threads)).toList();
            if (round < 0) {
                Race.letCompilerCatchUp();
            } else {
                rounds.add(timings);
            }
        }
        Race.profile(() -> IntStream.range(0, ROUNDS).forEach(round -> time(sides.get(0), keys, own.threads)));
        Function<Integer, String> against = side -> Race.withMiddleHalf(
                rounds, round -> round.get(side).nanos() / round.get(0).nanos());
        Jvm.tell(String.format(
                Locale.ROOT,
                "%.0f | %.0f | %.0f | %s | %s | %s",
                Race.median(rounds, round -> round.get(0).nanos()),
                Race.median(rounds, round -> round.get(0).bytes()),
                Race.median(rounds, round -> round.get(1).nanos()),
                against.apply(1),
                against.apply(2),
                sides.size() > 3 ? against.apply(3) : ""));
        System.exit(0);
    }

    /** With {@code -Dcpu=true} it counts the callers' processor time, which other load on the machine spoils less. */
    private static Timing time(Predicate<String> decide, String[] keys, int threads) {
        boolean countsCpu = Boolean.getBoolean("cpu");
        long bytesBefore = Round.allocatedSoFar();
        long start = System.nanoTime();
        List<Long> cpuNanos = Parallel.map(threads, threads, thread -> {
            ThreadLocalRandom random = ThreadLocalRandom.current();
            for (int i = 0; i < CALLS_PER_ROUND; i++) {
                Assert.state(decide.test(keys[random.nextInt(keys.length)]), "A contender gave the wrong answer");
            }
            return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        });
        double nanos =
                countsCpu ? cpuNanos.stream().mapToLong(Long::longValue).sum() : (double) (System.nanoTime() - start);
        double calls = (double) threads * CALLS_PER_ROUND;
        return new Timing(nanos / calls, (double) (Round.allocatedSoFar() - bytesBefore) / calls);
    }

    private static NodeBuilder node(String rules) {
        return Node.withRules(rules).set("ratelimit.store=memory");
    }

    private static Predicate<String> inCode(String rules, String... settings) {
        RateLimiter limiter = node(rules).set(settings).plain().limiter();
        return key -> limiter.tryAcquire("r", key).isAllowed();
    }

    private static Predicate<String> inSlot() {
        RateLimiter limiter = node("r: {limit: 100 concurrent}").plain().limiter();
        return key -> Ours.acquireAndClose(limiter, key);
    }

    private static Predicate<String> refused() {
        Predicate<String> once = inCode("r: {limit: 1/day}");
        Assert.state(Contender.API_KEYS.stream().allMatch(once), "A first call was refused");
        return once.negate();
    }

    private static Predicate<String> annotated() {
        return node(BUCKET).with(Service.class).plain().bean(Service.class)::serve;
    }

    private static Predicate<String> bucket4j() {
        LoadingCache<String, Bucket> buckets = cacheOf(() -> Bucket.builder()
                .addLimit(limit -> limit.capacity(1_000_000_000).refillGreedy(1000, Duration.ofDays(1)))
                .build());
        return key -> buckets.get(key).tryConsume(1);
    }

    private static Predicate<String> resilience4j() {
        RateLimiterConfig config = RateLimiterConfig.custom()
                .limitForPeriod(1_000_000_000)
                .limitRefreshPeriod(Duration.ofDays(1))
                .timeoutDuration(Duration.ZERO)
                .build();
        LoadingCache<String, AtomicRateLimiter> limiters = cacheOf(() -> new AtomicRateLimiter("r", config));
        return key -> limiters.get(key).acquirePermission();
    }

    /** It has the same bound as our store, and drops idle callers as that does. */
    private static <T> LoadingCache<String, T> cacheOf(Supplier<T> fresh) {
        return Caffeine.newBuilder()
                .maximumSize(MemoryBackend.DEFAULT_CAPACITY)
                .expireAfterAccess(Duration.ofDays(1))
                .build(key -> fresh.get());
    }
}
