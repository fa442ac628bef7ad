package dev.ratelimit.insight;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.SharedRedis;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.assertj.core.data.Percentage;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Skewed traffic of a million callers over three nodes. {@code -Dseed} gives the seed. */
@Tag("tools")
class AccuracyTest {

    private static final int CALLERS = 1_000_000;
    private static final int MINUTES = 3;
    private static final int REQUESTS = 2_400_000;
    private static final String RULES = """
            watched: {key: user, limit: unlimited}
            l30: {limit: 30/min}
            l300: {limit: 300/min}
            l1000: {limit: 1000/h}
            """;

    @ParameterizedTest
    @ValueSource(doubles = {0.9, 1.1})
    void theTopTwentyAreTheRealOnesAndAPreviewIsWithinATenth(double skew) {
        long seed = Long.getLong("seed", 0);
        double[] below = new double[CALLERS];
        for (int rank = 0; rank < CALLERS; rank++) {
            below[rank] = (rank == 0 ? 0 : below[rank - 1]) + Math.pow(rank + 1, -skew);
        }
        TestClock clock = new TestClock();
        NodeBuilder builder = InsightTest.exposing(StoreKind.REDIS.withRules(RULES))
                .clock(clock)
                .set("ratelimit.insight.enabled=true", "ratelimit.insight.reveal=key");
        try (Node first = builder.web();
                Node second = builder.plain();
                Node third = builder.plain();
                Node judge = StoreKind.MEMORY.withRules(RULES).clock(clock).plain()) {
            List<Node> nodes = List.of(first, second, third);
            Random random = new Random(seed);
            int[] ranks = IntStream.generate(
                            () -> -1 - Arrays.binarySearch(below, random.nextDouble() * below[CALLERS - 1]))
                    .limit(REQUESTS)
                    .toArray();
            int[] counts = new int[CALLERS];
            IntStream.of(ranks).forEach(rank -> counts[rank]++);
            Map<String, Long> refused = new TreeMap<>(Map.of("30/min", 0L, "300/min", 0L, "1000/h", 0L));
            for (int i = 0; i < REQUESTS; i++) {
                clock.set(TestClock.START.plusMillis(60_000L * MINUTES * i / REQUESTS));
                String caller = seed + "-" + ranks[i];
                nodes.get(i % 3).limiter().tryAcquire("watched", caller);
                // No limit can refuse the others.
                if (counts[ranks[i]] > 30) {
                    refused.replaceAll((limit, sum) -> sum + 1 - judge.served(1, "l" + limit.split("/")[0], caller));
                }
            }
            String at = "/actuator/ratelimit/watched/";
            Waits.until("all have shared", () -> InsightTest.<Integer>json(first, at + "top", "$.allowed") == REQUESTS);
            int twentieth = IntStream.of(counts)
                    .map(count -> -count)
                    .sorted()
                    .skip(19)
                    .map(count -> -count)
                    .findFirst()
                    .orElseThrow();
            for (String window : List.of("5m", "24h")) {
                assertThat(InsightTest.<List<Map<String, Object>>>json(first, at + "top?window=" + window, "$.callers"))
                        .hasSize(20)
                        .allSatisfy(caller -> assertThat(
                                        counts[Integer.parseInt(("" + caller.get("caller")).replaceFirst(".*-", ""))])
                                .isGreaterThanOrEqualTo(twentieth)
                                .isBetween(
                                        (int) caller.get("allowed"),
                                        (int) caller.get("allowed") + (int) caller.get("error")));
            }
            refused.forEach((limit, real) -> {
                double share = InsightTest.<Number>json(first, at + "preview?limit=" + limit, "$.refusedShare")
                        .doubleValue();
                System.out.printf(
                        "Previewed at skew %s, %s: %.4f of really %.4f%n",
                        skew, limit, share, (double) real / REQUESTS);
                assertThat(share).as(limit).isCloseTo((double) real / REQUESTS, Percentage.withPercentage(10));
            });
            assertThat(InsightTest.<Integer>json(first, at + "preview", "$.peaks.median"))
                    .isOne();
            assertThat(SharedRedis.CLI.keys("*}[mh][0-9][0-9][0-9][0-9]*"))
                    .isNotEmpty()
                    .flatMap(key -> SharedRedis.CLI.list("HVALS", key))
                    .allMatch(summary -> summary.toString().length() < 45_000);
        }
    }
}
