package dev.ratelimit.overload;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.ratelimit.Attempt;
import dev.ratelimit.Decision;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.assertj.core.data.Offset;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Shares of a rate and of a concurrency limit, on three nodes and a clock of their own. */
@Tag("tools")
class FairSharesTest {
    private static final int STEP_MILLIS = 10;
    private static final String RULES = """
            rate: {limit: 200/s, fair-by: "claim:org", weights: {gold: 3}}
            window: {limit: 200/s, algorithm: fixed-window, fair-by: "claim:org", weights: {gold: 3}}
            ranked: {limit: 200/s, key: global, priorities: {critical: "plan:gold", low: "plan:free"}}
            slots: {limit: 40 concurrent, fair-by: "claim:org", weights: {gold: 3}}
            """;

    private final TestClock clock = new TestClock();
    private final Random random = new Random(1);
    private final List<Node> nodes = new ArrayList<>();

    private double[] asked = {};

    enum Setting {
        MEMORY,
        REDIS,
        OUTAGE
    }

    /** A name of null makes each call a new caller's. */
    record Customer(@Nullable String name, String plan, double perSecond) {}

    private void start(Setting setting) {
        NodeBuilder builder = setting == Setting.OUTAGE
                ? Node.withRules(RULES).redis("redis://127.0.0.1:" + RedisProcess.freePort())
                : StoreKind.valueOf(setting.name()).withRules(RULES);
        builder.clock(clock).set("ratelimit.plan=claim:plan");
        IntStream.range(0, setting == Setting.REDIS ? 3 : 1).forEach(i -> nodes.add(builder.plain()));
    }

    @AfterEach
    void stop() {
        nodes.forEach(Node::close);
    }

    private Attempt attempt(String rule, Customer customer) {
        int draw = random.nextInt(100);
        Attempt attempt = nodes.get((draw < 89 ? 0 : draw < 99 ? 1 : 2) % nodes.size())
                .limiter()
                .attempt(rule);
        String name = customer.name() == null ? "new" + random.nextLong() : customer.name();
        return (rule.equals("ranked") ? attempt : attempt.caller("claim:org", name)).plan(customer.plan());
    }

    /** Gives what each was served a second, after the first two. Each call holds its slots for so many steps, on average. */
    private double[] play(String rule, int seconds, int holdSteps, Customer... customers) {
        double[] served = new double[customers.length];
        asked = new double[customers.length];
        List<Decision> held = new ArrayList<>();
        long total = 0;
        for (int step = 0; step < seconds * 1000 / STEP_MILLIS; step++) {
            clock.advanceMillis(STEP_MILLIS);
            for (Iterator<Decision> running = held.iterator(); running.hasNext(); ) {
                Decision decision = running.next();
                if (random.nextInt(holdSteps) == 0) {
                    decision.close();
                    running.remove();
                }
            }
            List<Integer> arrivals = new ArrayList<>();
            for (int who = 0; who < customers.length; who++) {
                for (double at = random.nextExponential();
                        at < customers[who].perSecond() * STEP_MILLIS / 1000;
                        at += random.nextExponential()) {
                    arrivals.add(who);
                }
            }
            Collections.shuffle(arrivals, random);
            double counted = step >= 2000 / STEP_MILLIS ? 1.0 / (seconds - 2) : 0;
            for (int who : arrivals) {
                Decision decision = attempt(rule, customers[who]).acquire();
                asked[who] += counted;
                if (decision.isAllowed()) {
                    held.add(decision);
                    served[who] += counted;
                    total++;
                }
            }
            assertThat(rule.equals("slots") ? held.size() - 40 : total - 200 - (step + 1) * 2L)
                    .as("over the limit")
                    .isNotPositive();
        }
        System.out.println("Shares of " + rule + " on " + nodes.size() + " nodes: " + Arrays.toString(served));
        return served;
    }

    private static void assertShares(double[] served, double... shares) {
        IntStream.range(0, shares.length)
                .forEach(who ->
                        assertThat(served[who]).as("customer " + who).isCloseTo(shares[who], withinPercentage(10)));
    }

    private void assertMixedShares(double[] served) {
        double each = (200 - asked[3]) / 5;
        assertShares(served, each, 3 * each, each, asked[3]);
    }

    private static Customer[] mixed() {
        return new Customer[] {
            new Customer("flood", "", 700),
            new Customer("gold", "GOLD", 250),
            new Customer("eager", "", 60),
            new Customer("quiet", "", 20)
        };
    }

    @ParameterizedTest
    @EnumSource(Setting.class)
    void aRateIsSharedByWeightedMaxMin(Setting setting) {
        start(setting);
        double[] served = play("rate", 17, 1, mixed());
        assertMixedShares(served);
        assertThat(Arrays.stream(served).sum()).isGreaterThan(0.95 * 200);
    }

    @Test
    void soIsAWindow() {
        start(Setting.MEMORY);
        double[] served = play("window", 60, 1, mixed());
        assertMixedShares(served);
        assertThat(Arrays.stream(served).sum()).isGreaterThan(0.95 * 200);
    }

    @ParameterizedTest
    @EnumSource(Setting.class)
    void slotsAreSharedByWeight(Setting setting) {
        start(setting);
        // Each call takes a fifth of a second, so 40 slots serve 200 a second.
        double[] served = play(
                "slots",
                14,
                20,
                new Customer("flood", "", 700),
                new Customer("gold", "gold", 400),
                new Customer("quiet", "", 20));
        double each = (served[0] + served[1]) / 4;
        assertThat(served[1]).as("within two slots of three quarters").isCloseTo(3 * each, Offset.offset(10.0));
        // The heavier flood is often under its share too, and competes for the slots that are kept free.
        assertThat(served[2]).isGreaterThan(0.9 * asked[2]);
        assertThat(Arrays.stream(served).sum()).isGreaterThan(0.85 * 200);
    }

    @ParameterizedTest
    @EnumSource(StoreKind.class)
    void aLoneCallerMayUseItAllAndANewcomerIsServedFromTheirSecondTry(StoreKind store) {
        start(Setting.valueOf(store.name()));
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
    void aHigherPriorityIsServedFirst() {
        start(Setting.MEMORY);
        double[] served = play(
                "ranked",
                30,
                1,
                new Customer("", "gold", 120),
                new Customer("", "other", 400),
                new Customer("", "free", 400));
        assertShares(served, 120, 80);
        assertThat(served[2]).isLessThan(2);
    }

    @Test
    void aHundredThousandOneOffCallersTakeNoMoreThanTheyAskAndLeaveOneSmallKey() {
        start(Setting.MEMORY);
        assertShares(
                play(
                        "rate",
                        1000,
                        1,
                        new Customer(null, "", 100),
                        new Customer("flood", "", 300),
                        new Customer("quiet", "", 20)),
                100,
                80,
                20);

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
