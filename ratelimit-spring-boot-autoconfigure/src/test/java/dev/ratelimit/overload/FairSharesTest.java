package dev.ratelimit.overload;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.overload.Crowd.Customer;
import dev.ratelimit.overload.Crowd.Outcome;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Ports;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Shares of a rate and of a concurrency limit, on a clock of their own. {@code -Dseeds=N} runs the long form. */
@Tag("tools")
class FairSharesTest {
    private static final int SEEDS = Integer.getInteger("seeds", 1);
    private static final String FAIR = "fair-by: 'claim:org', weights: {gold: 3}";
    private static final String RANKED = "priorities: {critical: 'plan:urgent', low: 'plan:free'}";
    // A fifth of a second, so each slot serves five calls a second.
    private static final int CALL_STEPS = 20;
    private static final int CALLS_PER_SLOT = 5;
    private static final List<Customer> MIXED = List.of(
            new Customer("flood", "", 700),
            new Customer("gold", "GOLD", 250),
            new Customer("eager", "", 60),
            new Customer("quiet", "", 20));

    private final TestClock clock = new TestClock();
    private final List<Node> nodes = new ArrayList<>();

    enum Setting {
        MEMORY,
        REDIS,
        POSTGRES,
        OUTAGE
    }

    private void start(Setting setting, String rules) {
        NodeBuilder builder = setting == Setting.OUTAGE
                ? Node.withRules(rules)
                        .redis("redis://127.0.0.1:" + Ports.free())
                        .set("ratelimit.instances=1")
                : StoreKind.valueOf(setting.name()).withRules(rules);
        builder.clock(clock).set("ratelimit.plan=claim:plan");
        IntStream.range(0, setting == Setting.REDIS || setting == Setting.POSTGRES ? 3 : 1)
                .forEach(i -> nodes.add(builder.plain()));
    }

    @AfterEach
    void stop() {
        nodes.forEach(Node::close);
    }

    private static String rule(String name, String... settings) {
        return name + ": {" + String.join(", ", settings) + "}\n";
    }

    private static String rate(String limit, String algorithm) {
        return "limit: " + limit + ", algorithm: " + algorithm;
    }

    private Door doorOf(String rule) {
        return Door.ofNodes(nodes.stream().map(Node::limiter).toList(), rule);
    }

    /** Each seed begins with all forgotten, at the start of a window. */
    private void onEachSeed(Door door, int seconds, int callSteps, List<Customer> customers, Consumer<Outcome> check) {
        for (int seed = 1; seed <= SEEDS; seed++) {
            clock.set(clock.instant().truncatedTo(ChronoUnit.HOURS).plus(Duration.ofHours(2)));
            Outcome outcome = new Crowd(door, clock, new Random(seed), customers).play(seconds, callSteps);
            try {
                check.accept(outcome);
            } catch (AssertionError failure) {
                throw new AssertionError("Seed " + seed + ": " + failure.getMessage(), failure);
            }
        }
    }

    /** Also holds the total to 200 a second, and one burst. */
    private void onEachSeedOfRate(String rule, int seconds, List<Customer> customers, Consumer<Outcome> check) {
        onEachSeed(doorOf(rule), seconds, 1, customers, outcome -> {
            long[] totals = outcome.servedByStep();
            assertThat(IntStream.range(0, totals.length).filter(step -> totals[step] > 200 + (step + 1) * 2L))
                    .as("steps over the limit")
                    .isEmpty();
            check.accept(outcome);
        });
    }

    private void onEachSeedOfSlots(
            Door door, int slots, int seconds, List<Customer> customers, Consumer<Outcome> check) {
        onEachSeed(door, seconds, CALL_STEPS, customers, outcome -> {
            assertThat(outcome.mostRunning()).isLessThanOrEqualTo(slots);
            check.accept(outcome);
        });
    }

    private static void assertShares(Outcome outcome, double... shares) {
        for (int who = 0; who < shares.length; who++) {
            assertThat(outcome.served()[who]).as("customer " + who).isCloseTo(shares[who], withinPercentage(10));
        }
    }

    private static void assertMixedShares(Outcome outcome) {
        double each = (200 - outcome.asked()[3]) / 5;
        assertShares(outcome, each, 3 * each, each, outcome.asked()[3]);
        assertThat(outcome.partServed(3)).as("quiet").isGreaterThan(0.99);
        assertThat(outcome.allServed()).isGreaterThan(0.95 * 200);
    }

    @ParameterizedTest
    @EnumSource(Setting.class)
    void aRateIsSharedByWeightedMaxMin(Setting setting) {
        start(setting, rule("rate", "limit: 200/s", FAIR));
        onEachSeedOfRate("rate", 17, MIXED, FairSharesTest::assertMixedShares);
    }

    @ParameterizedTest
    @ValueSource(strings = {"fixed-window", "sliding-window", "sliding-log"})
    void soIsAWindow(String algorithm) {
        start(Setting.MEMORY, rule("window", rate("200/s", algorithm), FAIR));
        onEachSeedOfRate("window", 60, MIXED, FairSharesTest::assertMixedShares);
    }

    @ParameterizedTest
    @EnumSource(Setting.class)
    void sharesAreOfUnitsWhateverEachRequestCosts(Setting setting) {
        start(setting, rule("rate", "limit: 200/s", FAIR));
        List<Customer> customers = List.of(
                new Customer("small", "", 60, 4), new Customer("large", "", 30, 70), new Customer("quiet", "", 10));
        onEachSeed(doorOf("rate"), 22, 1, customers, outcome -> {
            assertShares(outcome, 95.0 / 4, 95.0 / 70);
            assertThat(outcome.partServed(2)).as("quiet").isGreaterThan(0.95);
        });
    }

    @ParameterizedTest
    @EnumSource(StoreKind.class)
    void aDaysShareIsServedAtOnce(StoreKind store) {
        start(Setting.valueOf(store.name()), rule("daily", rate("1000/day", "fixed-window"), FAIR));
        Node node = nodes.get(0);
        assertThat(List.of(node.served(1, "daily", "b"), node.served(400, "daily", "a")))
                .containsExactly(1L, 400L);
    }

    @ParameterizedTest
    @ValueSource(strings = {"token-bucket", "fixed-window", "sliding-window", "sliding-log"})
    void aHigherPriorityIsServedFirst(String algorithm) {
        start(Setting.MEMORY, rule("ranked", rate("200/s", algorithm), "key: global", RANKED));
        List<Customer> customers =
                List.of(new Customer("", "urgent", 120), new Customer("", "other", 400), new Customer("", "free", 400));
        onEachSeedOfRate("ranked", 30, customers, outcome -> {
            assertShares(outcome, outcome.asked()[0]);
            assertThat(outcome.allServed()).isGreaterThan(0.95 * 200);
            assertThat(outcome.served()[2]).isLessThan(2);
        });
    }

    @ParameterizedTest
    @EnumSource(Setting.class)
    void slotsAreSharedByWeight(Setting setting) {
        start(setting, rule("slots", "limit: 40 concurrent", FAIR));
        List<Customer> customers = List.of(
                new Customer("flood", "", 700), new Customer("gold", "gold", 400), new Customer("quiet", "", 20));
        onEachSeedOfSlots(doorOf("slots"), 40, 14, customers, outcome -> {
            double floods = outcome.served()[0] + outcome.served()[1];
            assertThat(outcome.served()[1]).as("gold").isCloseTo(0.75 * floods, within(2.0 * CALLS_PER_SLOT));
            // These are too few calls to show 99%, which the next test does.
            assertThat(outcome.partServed(2)).as("quiet").isGreaterThan(0.9);
            assertThat(outcome.meanRunning()).isGreaterThan(0.85 * 40);
        });
    }

    /** Loads are in percent of the limit. The floods send three times the limit together, and the first has a weight of 3. */
    @ParameterizedTest(name = "{0} slots, {1} floods, {2}% quiet, {3}% critical")
    @CsvSource(delimiter = '|', textBlock = """
            # slots | floods | quiet | critical | seconds | part served | part of the limit used
                 8  | 1      | 10    | 0        | 300     | 0.95        | 0.70
                 8  | 2      | 10    | 0        | 300     | 0.80        | 0.75
                 20 | 1      | 10    | 0        | 200     | 0.99        | 0.80
                 20 | 2      | 10    | 0        | 200     | 0.97        | 0.85
                 40 | 1      | 10    | 0        | 60      | 0.99        | 0.85
                 40 | 2      | 10    | 0        | 200     | 0.99        | 0.85
                 40 | 4      | 5     | 0        | 120     | 0.99        | 0.85
                 40 | 2      | 5     | 10       | 200     | 0.99        | 0.85
                100 | 4      | 5     | 20       | 20      | 0.99        | 0.85
            """)
    void quietAndCriticalCallsFindASlotInAFlood(
            int slots, int floods, int quiet, int critical, int seconds, double partServed, double partUsed) {
        Door door = Door.ofSlots(slots, clock, (name, plan) -> {
            int rank = critical == 0 || plan.equals("urgent") ? 0 : 1;
            return new Member(name.hashCode(), plan.equals("gold") ? 3 : 1, rank);
        });
        double capacity = slots * CALLS_PER_SLOT;
        List<Customer> customers = new ArrayList<>(List.of(new Customer("quiet", "", capacity * quiet / 100)));
        if (critical > 0) {
            customers.add(new Customer("urgent", "urgent", capacity * critical / 100));
        }
        int protectedCount = customers.size();
        IntStream.range(0, floods)
                .forEach(flood ->
                        customers.add(new Customer("flood" + flood, flood == 0 ? "gold" : "", 3 * capacity / floods)));
        onEachSeedOfSlots(door, slots, seconds, customers, outcome -> {
            for (int who = 0; who < protectedCount; who++) {
                assertThat(outcome.partServed(who)).as("customer " + who).isGreaterThan(partServed);
            }
            assertThat(outcome.meanRunning()).isGreaterThan(partUsed * slots);
        });
    }

    @Test
    void criticalCallsFindASlotUnderPrioritiesAlone() {
        start(Setting.MEMORY, rule("slots", "limit: 40 concurrent", "key: global", RANKED));
        List<Customer> customers =
                List.of(new Customer("", "urgent", 40), new Customer("", "other", 400), new Customer("", "free", 400));
        onEachSeedOfSlots(doorOf("slots"), 40, 60, customers, outcome -> {
            assertThat(outcome.partServed(0)).isGreaterThan(0.99);
            assertThat(outcome.meanRunning()).isGreaterThan(0.85 * 40);
        });
    }

    @ParameterizedTest
    @EnumSource(StoreKind.class)
    void callsThatNeverEndLeaveSlotsForOthers(StoreKind store) {
        start(Setting.valueOf(store.name()), rule("slots", "limit: 40 concurrent", FAIR));
        Node node = nodes.get(0);
        assertThat(node.served(1, "slots", "quiet")).isOne();
        assertThat(node.served(100, "slots", "flood")).isEqualTo(35);
        assertThat(node.served(2, "slots", "quiet") + node.served(2, "slots", "late"))
                .isEqualTo(4);
    }

    @ParameterizedTest
    @EnumSource(StoreKind.class)
    void aSmallLimitWithPrioritiesKeepsASlotForAQuietCaller(StoreKind store) {
        start(
                Setting.valueOf(store.name()),
                rule("slots", "limit: 6 concurrent", FAIR + ", priorities: {critical: 'plan:urgent'}"));
        Node node = nodes.get(0);
        Decision quiet = node.limiter().tryAcquire("slots", "quiet");
        node.served(20, "slots", "flood");
        quiet.close();
        node.served(20, "slots", "flood");
        assertThat(node.served(1, "slots", "quiet")).isOne();
    }

    @ParameterizedTest
    @EnumSource(StoreKind.class)
    void aLoneCallerMayUseItAllAndANewcomerIsServedFromTheirSecondTry(StoreKind store) {
        start(
                Setting.valueOf(store.name()),
                rule("rate", "limit: 200/s", FAIR)
                        + rule("window", rate("200/s", "fixed-window"), FAIR)
                        + rule("slots", "limit: 40 concurrent", FAIR));
        Node node = nodes.get(0);
        assertThat(Stream.of("rate", "window", "slots").map(rule -> node.served(250, rule, "lone")))
                .containsExactly(200L, 200L, 40L);
        clock.advanceMillis(500);
        assertThat(node.served(250, "rate", "lone")).isEqualTo(100);

        Decision refused = node.limiter().tryAcquire("rate", "newcomer");
        assertThat(refused.getReason()).isEqualTo(Decision.Reason.LIMIT);
        clock.advance(refused.getRetryAfter().orElseThrow());
        assertThat(List.of(node.served(5, "rate", "lone"), node.served(1, "rate", "newcomer")))
                .containsExactly(0L, 1L);
    }

    @Test
    void aHundredThousandOneOffCallersTakeNoMoreThanTheyAskAndLeaveOneSmallKey() {
        start(Setting.MEMORY, rule("rate", "limit: 200/s", FAIR));
        List<Customer> customers =
                List.of(new Customer(null, "", 100), new Customer("flood", "", 300), new Customer("quiet", "", 20));
        onEachSeedOfRate("rate", 1000, customers, outcome -> assertShares(outcome, 100, 80, 20));

        try (RedisProcess redis = new RedisProcess().start();
                Node node = Node.withRules("r: {limit: 50000/day, fair-by: user}")
                        .redis(redis.url())
                        .clock(clock)
                        .plain()) {
            assertThat(IntStream.range(0, 100_000)
                            .mapToObj(i ->
                                    node.limiter().attempt("r").key("once" + i).acquireAsync())
                            .toList()
                            .stream()
                            .map(CompletableFuture::join)
                            .filter(Decision::isAllowed))
                    .hasSize(50_000);
            assertThat(redis.cli().keys("rl1:{????????????????}*")).hasSize(2).allSatisfy(key -> {
                assertThat(Long.parseLong(redis.cli().run("STRLEN", key))).isLessThan(7_100);
                assertThat(Long.parseLong(redis.cli().run("TTL", key))).isPositive();
            });
        }
    }
}
