package dev.ratelimit.internal.region;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.region.redis.RedisRegionStore;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Commands;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.RuleCounts;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import dev.ratelimit.testing.DirectRedis;
import dev.ratelimit.testing.SharedRedis;
import dev.ratelimit.testing.TestClock;
import java.math.BigInteger;
import java.time.Duration;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The real rebalancer and scripts on simulated time: five regions, shifting traffic, late and lost reports. */
@Tag("tools")
class RebalancingSimulationTest {
    private static final Duration INTERVAL = Duration.ofSeconds(5);

    private static final long TICK_MICROS = MicroClock.micros(INTERVAL);
    private static final int TICKS = 200;
    private static final Map<String, BigInteger> WEIGHTS = new TreeMap<>(Map.of(
            "a",
            BigInteger.valueOf(5),
            "b",
            BigInteger.valueOf(3),
            "c",
            BigInteger.TWO,
            "d",
            BigInteger.ONE,
            "e",
            BigInteger.ONE));

    private final String caller = UUID.randomUUID().toString();
    private final List<SimulatedRegion> regions = new ArrayList<>();
    private final Map<String, List<Sent>> reports = new HashMap<>();
    private volatile long nowMicros = TestClock.START.toEpochMilli() * 1000;

    private record Sent(long atMicros, String text) {}

    @AfterEach
    void close() {
        regions.forEach(region -> region.redis.close());
    }

    @ParameterizedTest
    @CsvSource({
        "1,FIXED_WINDOW,120,1000",
        "2,FIXED_WINDOW,20,1000",
        "3,TOKEN_BUCKET,1,1000",
        "4,TOKEN_BUCKET,30,2500",
        "5,SLIDING_WINDOW,20,1000",
        "6,SLIDING_LOG,60,1000",
        "7,LEAKY_BUCKET,10,1000"
    })
    void theSumOfSharesNeverPassesTheLimit(long seed, Bucket.Kind kind, long periodSeconds, long burst) {
        Random random = new Random(seed);
        Limit whole = new Limit(1000, burst, periodSeconds * Limit.SECOND_MICROS, 0);
        for (String name : WEIGHTS.keySet()) {
            // Windows are counted below on one clock, so only the others get skewed ones.
            long skewMicros = kind == Bucket.Kind.FIXED_WINDOW ? 0 : random.nextLong(LoanBook.MAX_SKEW_MICROS);
            regions.add(new SimulatedRegion(
                    name,
                    LimitBucket.of("bucket", "r", kind, whole, Limit.SECOND_MICROS, ZoneOffset.UTC),
                    skewMicros,
                    random));
        }
        Map<Long, Long> servedByWindow = new HashMap<>();
        long largestShare = 0;
        for (int turn = 0; turn < TICKS * regions.size(); turn++) {
            nowMicros += TICK_MICROS / regions.size();
            SimulatedRegion region =
                    regions.get(random.nextInt(4) == 0 ? random.nextInt(regions.size()) : turn % regions.size());
            region.drift(random);
            servedByWindow.merge(nowMicros / whole.periodMicros(), region.serve(), Long::sum);
            region.rebalance();
            List<Reading> shares =
                    regions.stream().map(each -> each.ask(Command.Op.PEEK, 0)).toList();
            assertThat(shares.stream().mapToLong(Reading::count).sum())
                    .as("turn %d: %s", turn, shares)
                    .isLessThanOrEqualTo(whole.count());
            assertThat(shares.stream().mapToLong(Reading::burst).sum()).isLessThanOrEqualTo(whole.burst());
            assertThat(shares).allMatch(share -> share.burst() >= 1);
            largestShare = Math.max(
                    largestShare,
                    shares.stream().mapToLong(Reading::count).max().orElseThrow());
        }
        assertThat(largestShare).as("shares did move").isGreaterThan(600);
        if (kind == Bucket.Kind.FIXED_WINDOW) {
            assertThat(servedByWindow.values()).isNotEmpty().allMatch(served -> served <= whole.count());
        }
    }

    /** A region, and its unreliable way to the coordinator. */
    private final class SimulatedRegion implements Coordinator {
        private final RedisBackend redis;
        private final LimitBucket bucket;
        private final ShareWatcher watcher;
        private final Rebalancer rebalancer;
        private final Random random;
        private boolean busy;
        private int cutOffTurns;

        SimulatedRegion(String name, LimitBucket whole, long skewMicros, Random random) {
            Shares shares = new Shares(name, WEIGHTS);
            this.random = random;
            this.bucket = shares.movingBucket(whole);
            this.redis =
                    DirectRedis.connect(SharedRedis.URL + "/" + (1 + regions.size()), () -> nowMicros + skewMicros);
            this.watcher = new ShareWatcher(INTERVAL);
            this.rebalancer = new Rebalancer(
                    shares, ZoneOffset.UTC, INTERVAL, redis, new RedisRegionStore(redis, "simulation"), this);
        }

        void drift(Random dice) {
            busy = dice.nextInt(busy ? 15 : 40) == 0 ? !busy : busy;
            cutOffTurns = dice.nextInt(120) == 0 ? dice.nextInt(50) : Math.max(0, cutOffTurns - 1);
        }

        long serve() {
            Budget budget = Budget.of(
                    Rule.inline("r", "r", List.of(), FailurePolicy.LOCAL),
                    List.of(bucket),
                    null,
                    false,
                    new RuleCounts(),
                    List.of());
            long served = 0;
            for (long cost = busy ? 512 : random.nextInt(3); cost > 0; cost /= 2) {
                List<Claim> claims = List.of(new Claim(budget, Caller.named(caller), cost, false));
                List<Reading> readings =
                        redis.submit(Commands.acquiring(claims)).join();
                served += watcher.onVerdict(Commands.verdicts(claims, readings, Verdict.Source.REDIS)
                                        .get(0))
                                .charged()
                        ? cost
                        : 0;
            }
            return served;
        }

        Reading ask(Command.Op op, long amount) {
            return redis.submit(Command.on(op, Caller.named(caller), List.of(bucket), amount))
                    .join()
                    .get(0);
        }

        void rebalance() {
            Set<String> nominated = Set.copyOf(watcher.drain());
            if (cutOffTurns == 0) {
                rebalancer.round(nominated);
            }
        }

        /** Mostly the latest report of each region; sometimes an older one, which may even look fresh. */
        @Override
        public Map<String, Coordinator.Posting> read() {
            Map<String, Coordinator.Posting> seen = new HashMap<>();
            reports.forEach((region, sent) -> {
                Sent report = sent.get(sent.size()
                        - 1
                        - (random.nextInt(5) == 0
                                ? random.nextInt(Math.min(sent.size(), random.nextBoolean() ? 4 : 60))
                                : 0));
                seen.put(
                        region,
                        new Coordinator.Posting(
                                Duration.of(
                                        random.nextInt(4) == 0 ? 0 : nowMicros - report.atMicros(), ChronoUnit.MICROS),
                                report.text()));
            });
            return seen;
        }

        @Override
        public void post(String region, String text, Duration life) {
            if (random.nextInt(5) > 0) {
                reports.computeIfAbsent(region, key -> new ArrayList<>()).add(new Sent(nowMicros, text));
            }
        }
    }
}
