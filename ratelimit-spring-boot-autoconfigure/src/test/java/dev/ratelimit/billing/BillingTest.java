package dev.ratelimit.billing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.AnchorResolver;
import dev.ratelimit.Billing;
import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitEvent;
import dev.ratelimit.Statement;
import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.LimitGrammar;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.assertj.core.groups.Tuple;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.cloud.context.environment.EnvironmentChangeEvent;
import org.springframework.core.env.MapPropertySource;

class BillingTest {

    static final String RULE =
            "tokens: {billed: true, ledger: '${spring.application.name}', key: 'header:Org', algorithm: fixed-window, limit: %s}";

    private final TestClock clock = new TestClock();
    private final Map<String, Instant> anchors = new ConcurrentHashMap<>();

    private NodeBuilder builder(StoreKind store, String limitAndMore) {
        return store.withRules(RULE.formatted(limitAndMore))
                .clock(clock)
                .bean("anchors", AnchorResolver.class, request -> anchors.get(request.getKey()));
    }

    /** Used, credit used, overage and credit left. */
    static List<Long> figures(Node node, String customer) {
        Statement statement = node.bean(Billing.class).statement("tokens", customer);
        return List.of(
                statement.getUsed(), statement.getCreditUsed(), statement.getOverage(), statement.getCreditLeft());
    }

    static List<Statement> all(Node node) {
        return node.bean(Billing.class)
                .statements("tokens", Instant.MIN, Instant.MAX)
                .toList();
    }

    @ParameterizedTest
    @EnumSource
    void oneCostSpansAllowanceCreditAndOverageAndARefundGoesBackTheOtherWay(StoreKind store) {
        try (Node node = builder(store, "30/month overage 100").plain()) {
            Billing billing = node.bean(Billing.class);
            assertThat(billing.grant("tokens", "acme", "pay-1", 50, null)).isTrue();
            assertThat(node.limiter().tryAcquire("tokens", "acme", 181).getReason())
                    .isEqualTo(Decision.Reason.NEVER_FITS);
            assertThat(node.limiter()
                            .attempt("tokens")
                            .key("acme")
                            .peek()
                            .getQuotas()
                            .get(0)
                            .getRemaining())
                    .isEqualTo(80);
            Decision decision = node.limiter().tryAcquire("tokens", "acme", 90);
            assertThat(figures(node, "acme")).containsExactly(90L, 50L, 10L, 0L);
            assertThat(billing.grant("tokens", "acme", "pay-1", 50, null)).isFalse();
            assertThat(node.limiter().tryAcquire("tokens", "acme", 91).getRetryAfter())
                    .contains(Duration.ofDays(25));
            decision.settle(70);
            assertThat(figures(node, "acme")).containsExactly(70L, 40L, 0L, 10L);
            decision.settle(500);
            assertThat(figures(node, "acme")).containsExactly(500L, 50L, 100L, 0L);
            assertThat(billing.statement("tokens", "acme").getExcess()).isEqualTo(320);
            assertThat(node.limiter().tryAcquire("tokens", "acme", 0).isAllowed())
                    .isFalse();
            node.limiter().attempt("tokens").key("acme").reset();
            assertThat(figures(node, "acme")).containsExactly(500L, 50L, 100L, 0L);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aGenerousEstimateCostsOverlappingRequestsNoCreditAndNoOverage(StoreKind store) {
        try (Node node = builder(store, "100/month overage 50").plain()) {
            node.bean(Billing.class).grant("tokens", "acme", "pay", 10, null);
            Decision generous = node.limiter().tryAcquire("tokens", "acme", 100);
            node.limiter().tryAcquire("tokens", "acme", 30);
            generous.settle(10);
            assertThat(figures(node, "acme")).containsExactly(40L, 0L, 0L, 10L);
        }
    }

    @Test
    void aWorkerThatGivesNoPlanIsWarnedOnlyIfTheLedgerKnowsNone() {
        try (Node node = builder(StoreKind.MEMORY, "10/month, plans: {pro: 100/month}")
                .set("ratelimit.plan=claim:plan")
                .plain()) {
            node.limiter().attempt("tokens").key("acme").plan("pro").cost(20).acquire();
            assertThat(node.served(100, "tokens", "acme")).isEqualTo(80);
            assertThat(node.warnings()).noneMatch(text -> text.contains("has no plan"));
            assertThat(node.served(100, "tokens", "new")).isEqualTo(10);
            assertThat(node.warnings()).anyMatch(text -> text.contains("has no plan"));
        }
    }

    @ParameterizedTest
    @EnumSource
    void periodsCountFromTheAnchorAndAreKeptForAWhile(StoreKind store) {
        anchors.put("acme", Instant.parse("2029-12-31T09:00:00Z"));
        try (Node node = builder(store, "10/month").plain()) {
            Billing billing = node.bean(Billing.class);
            billing.grant("tokens", "acme", "lasting", 7, null);
            billing.grant("tokens", "acme", "short", 5, Instant.parse("2030-02-10T00:00:00Z"));
            for (int month = 0; month < 3; month++) {
                node.served(month + 1, "tokens", "acme");
                clock.set(billing.statement("tokens", "acme").getEnd());
            }
            assertThat(all(node))
                    .extracting(
                            each -> each.getEnd().toString(),
                            Statement::getUsed,
                            Statement::getCreditLeft,
                            Statement::isFinal)
                    .containsExactly(
                            Tuple.tuple("2030-01-31T09:00:00Z", 1L, 12L, true),
                            Tuple.tuple("2030-02-28T09:00:00Z", 2L, 7L, true),
                            Tuple.tuple("2030-03-31T09:00:00Z", 3L, 7L, false));
            assertThat(billing.statements(
                            "tokens", Instant.parse("2030-01-31T09:00:00Z"), Instant.parse("2030-02-28T09:00:00Z")))
                    .extracting(Statement::getUsed)
                    .containsExactly(2L);
            assertThat(billing.grant("tokens", "acme", "short", 5, Instant.parse("2030-02-10T00:00:00Z")))
                    .isFalse();
            clock.set(Instant.parse("2030-01-31T09:00:00Z").plus(Duration.ofDays(100)));
            assertThat(all(node)).extracting(Statement::getUsed).containsExactly(2L, 3L);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aNewAnchorInTheRunningPeriodEndsItAndAnyOtherMovesTheNextEnd(StoreKind store) {
        try (Node node = builder(store, "10/month").plain()) {
            Billing billing = node.bean(Billing.class);
            node.served(10, "tokens", "acme");
            Statement before = billing.statement("tokens", "acme");
            anchors.put("acme", Instant.parse("2030-01-05T00:00:00Z"));
            assertThat(billing.statement("tokens", "acme"))
                    .as("Reading takes no anchor in")
                    .isEqualTo(before);
            assertThat(node.served(11, "tokens", "acme")).isEqualTo(10);
            anchors.put("acme", Instant.MAX);
            assertThat(node.limiter().tryAcquire("tokens", "acme").getRetryAfter())
                    .contains(Duration.ofDays(29));
            assertThat(node.warnings()).anyMatch(text -> text.startsWith("The AnchorResolver has failed"));
            anchors.remove("acme");
            assertThat(node.served(1, "tokens", "acme")).isZero();
            clock.set(Instant.parse("2030-02-05T00:00:00Z"));
            assertThat(node.served(1, "tokens", "acme")).isEqualTo(1);
            assertThat(billing.statements("tokens", "acme"))
                    .extracting(each -> each.getStart() + " " + each.getEnd(), Statement::getUsed)
                    .containsExactly(
                            Tuple.tuple("2030-01-01T00:00:00Z 2030-01-05T00:00:00Z", 10L),
                            Tuple.tuple("2030-01-05T00:00:00Z 2030-02-05T00:00:00Z", 10L),
                            Tuple.tuple("2030-02-05T00:00:00Z 2030-03-01T00:00:00Z", 1L));
            assertThat(all(node).get(0).getId()).isEqualTo(before.getId());
        }
    }

    @ParameterizedTest
    @EnumSource
    void whatAShadowRuleWouldRefuseIsBilledAndCanBeSettled(StoreKind store) {
        for (String limit : List.of("5/month", "[2/min, 1 concurrent, 5/month]")) {
            try (Node node = builder(store, limit + ", mode: shadow").plain()) {
                assertThat(node.served(8, "tokens", "acme")).isEqualTo(8);
                node.limiter().tryAcquire("tokens", "acme", 10).settle(4);
                assertThat(figures(node, "acme")).containsExactly(12L, 0L, 0L, 0L);
                assertThat(all(node)).extracting(Statement::getExcess).containsExactly(7L);
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    void switchingBilledOnKeepsTheRunningCountsOfRequestsAndOfCode(StoreKind store) {
        try (Node node = builder(store, "100/month")
                .yaml("ratelimit.rules.tokens: {billed: '${billed:false}', ledger: '${ledger:}'}")
                .plain()) {
            node.limiter()
                    .attempt("tokens")
                    .caller("header:Org", "acme")
                    .cost(30)
                    .acquire();
            node.limiter().tryAcquire("tokens", "acme", 20);
            node.context()
                    .getEnvironment()
                    .getPropertySources()
                    .addFirst(new MapPropertySource(
                            "on",
                            Map.of("billed", true, "ledger", UUID.randomUUID().toString())));
            node.context()
                    .publishEvent(new EnvironmentChangeEvent(node.context(), Set.of("ratelimit.rules.tokens.billed")));
            assertThat(figures(node, "acme")).containsExactly(50L, 0L, 0L, 0L);
            assertThat(node.served(60, "tokens", "acme")).isEqualTo(50);
            assertThat(all(node)).extracting(Statement::getUsed).containsExactly(100L);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void whatPlainNodesHaveCountedIsImportedOnce(StoreKind store) {
        NodeBuilder builder = builder(store, "100/month");
        try (Node billed = builder.plain();
                Node plain = builder.yaml("ratelimit.rules.tokens: {billed: false, ledger: ''}")
                        .plain()) {
            for (int round = 0; round < 3; round++) {
                plain.limiter()
                        .attempt("tokens")
                        .caller("header:Org", "acme")
                        .cost(20)
                        .acquire();
                billed.served(5, "tokens", "acme");
            }
            assertThat(figures(billed, "acme")).containsExactly(35L, 0L, 0L, 0L);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void aGrantThatArrivesManyTimesAtOnceCountsOnceAndServesTheNextRequestOnAnyNode(StoreKind store) {
        NodeBuilder builder = builder(store, "1/month");
        try (Node one = builder.plain();
                Node other = builder.plain()) {
            assertThat(other.served(3, "tokens", "acme")).isEqualTo(1);
            assertThat(Parallel.count(8, 16, i -> one.bean(Billing.class).grant("tokens", "acme", "pay", 5, null)))
                    .isEqualTo(1);
            assertThat(other.served(9, "tokens", "acme")).isEqualTo(5);
        }
    }

    @ParameterizedTest
    @EnumSource
    void mistakesAndBoundsAreRefusedByNameAndChangeNothing(StoreKind store) {
        try (Node node = builder(store, "0/month")
                .yaml("ratelimit.rules.plain.limit: 1/s")
                .plain()) {
            Billing billing = node.bean(Billing.class);
            IntStream.range(0, 100).forEach(i -> billing.grant("tokens", "acme", "g" + i, 1, null));
            Decision running = node.limiter().tryAcquire("tokens", "acme", 0);
            Map.<String, ThrowingCallable>ofEntries(
                            Map.entry("100 open grants", () -> billing.grant("tokens", "acme", "more", 1, null)),
                            Map.entry("other units", () -> billing.grant("tokens", "acme", "g1", 2, null)),
                            Map.entry("units: -1", () -> billing.grant("tokens", "acme", "x", -1, null)),
                            Map.entry("units: 9223", () -> billing.grant("tokens", "acme", "x", Long.MAX_VALUE, null)),
                            Map.entry("in the past", () -> billing.grant("tokens", "acme", "x", 1, Instant.MIN)),
                            Map.entry("id: It is empty", () -> billing.grant("tokens", "acme", " ", 1, null)),
                            Map.entry("customer: It is", () -> billing.statement("tokens", "x".repeat(257))),
                            Map.entry("is not billed", () -> billing.revoke("plain", "acme", "x")),
                            Map.entry("no rule named", () -> billing.statement("token", "acme")),
                            Map.entry("is not before", () -> billing.statements("tokens", Instant.MAX, Instant.MIN)),
                            Map.entry("cost is at most", () -> running.settle(Long.MAX_VALUE)))
                    .forEach((cause, call) -> assertThatThrownBy(call)
                            .isInstanceOf(IllegalArgumentException.class)
                            .hasMessageContaining(cause));
            assertThat(node.limiter().tryAcquire("tokens", "x".repeat(257)).getReason())
                    .isEqualTo(Decision.Reason.MISSING_KEY);
            assertThat(figures(node, "acme")).containsExactly(0L, 0L, 0L, 100L);

            for (int i = 100; i < 1_000; i++) {
                node.served(1, "tokens", "acme");
                billing.grant("tokens", "acme", "g" + i, 1, null);
            }
            node.served(1, "tokens", "acme");
            assertThatThrownBy(() -> billing.grant("tokens", "acme", "last", 1, null))
                    .hasMessageContaining("1000 grants on record");
            assertThat(figures(node, "acme")).containsExactly(901L, 901L, 0L, 99L);
            clock.advance(Duration.ofDays(100));
            assertThat(billing.grant("tokens", "acme", "last", 1, null)).isTrue();
        }
    }

    @ParameterizedTest
    @EnumSource
    void theExportHasEachOfManyCustomersOnce(StoreKind store) {
        try (Node node = builder(store, "10/month").plain()) {
            Parallel.map(16, 650, i -> node.served(1, "tokens", "Kunde 东 " + i));
            node.limiter().tryAcquire("tokens", "refunded").settle(0);
            assertThat(all(node))
                    .extracting(Statement::getCustomer)
                    .containsExactlyInAnyOrderElementsOf(IntStream.range(0, 650)
                            .mapToObj(i -> "Kunde 东 " + i)
                            .toList());
        }
    }

    @ParameterizedTest
    @EnumSource
    void aThresholdComesOnceInEachOfTheCustomersPeriods(StoreKind store) {
        anchors.put("acme", Instant.parse("2029-12-15T00:00:00Z"));
        List<Integer> percents = new CopyOnWriteArrayList<>();
        try (Node node = builder(store, "10/month, notify-at: [80%, 100%]").plain()) {
            node.context().addApplicationListener(event -> {
                if (event instanceof RateLimitEvent threshold) {
                    percents.add(threshold.getPercent());
                }
            });
            node.served(8, "tokens", "acme");
            Waits.until("80% is announced", () -> percents.size() == 1);
            clock.set(Instant.parse("2030-01-20T00:00:00Z"));
            node.served(9, "tokens", "acme");
            Waits.until("it is announced anew", () -> percents.size() == 2);
            clock.set(Instant.parse("2030-02-02T00:00:00Z"));
            node.served(5, "tokens", "acme");
            Waits.until("100% is announced", () -> percents.contains(100));
            assertThat(percents).containsExactly(80, 80, 100);
        }
    }

    @Test
    void aDecisionIsOneCallToRedisAndSparesReplicasTheEndedPeriods() {
        try (RedisProcess redis = new RedisProcess("appendonly yes").start();
                Node node = Node.withRules(RULE.formatted("[100/s, 100/day]"))
                        .redis(redis.url())
                        .set("ratelimit.store=redis")
                        .clock(clock)
                        .plain()) {
            for (int day = 0; day < 30; day++) {
                clock.advance(Duration.ofDays(1));
                node.served(1, "tokens", "acme");
            }
            redis.cli().run("CONFIG", "RESETSTAT");
            node.served(50, "tokens", "acme");
            // Only decisions and probes read with MGET.
            assertThat((long) redis.cli().info("cmdstat_mget:calls=")).isBetween(50L, 52L);
            assertThat(redis.cli().info("cmdstat_setrange:calls=")).isEqualTo(50);
            assertThat(all(node))
                    .hasSize(30)
                    .last()
                    .extracting(Statement::getUsed)
                    .isEqualTo(51L);
            assertThat(redis.cli().keys("*"))
                    .allMatch(key -> Long.parseLong(redis.cli().run("TTL", key)) != -1);
            assertThat(node.warnings()).isEmpty();
        }
    }

    @Test
    void aLedgerInMemoryGetsOneWarning() {
        try (Node node = builder(StoreKind.MEMORY, "1/day").plain()) {
            assertThat(node.warnings()).singleElement().asString().contains("[tokens]", "store: postgres");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void aStoreThatKeepsItsDataGetsNoWarning(StoreKind store) {
        try (Node node = builder(store, "1/day").plain()) {
            assertThat(node.warnings()).isEmpty();
        }
    }

    @Test
    @Tag("tools")
    void aRedisThatStopsKeepingItsDataIsWarnedOf() {
        try (RedisProcess redis = new RedisProcess("appendonly yes").start();
                Node node = builder(StoreKind.REDIS, "1/day").redis(redis.url()).plain()) {
            redis.cli().run("CONFIG", "SET", "appendonly", "no");
            await().atMost(Duration.ofMinutes(3)).until(() -> {
                // A busy node looks sooner.
                node.served(1, "tokens", "acme");
                return node.warnings().toString().contains("now has it off");
            });
        }
    }

    @ParameterizedTest
    @CsvSource({"appendonly no, noeviction, appendonly off", "appendonly yes, allkeys-lru, allkeys-lru"})
    void aRedisThatSaysItMayForgetStopsStartUp(String persistence, String policy, String cause) {
        try (RedisProcess redis = new RedisProcess(persistence, "maxmemory-policy " + policy).start()) {
            assertThatThrownBy(() ->
                            builder(StoreKind.REDIS, "1/day").redis(redis.url()).plain())
                    .rootCause()
                    .hasMessageContainingAll(
                            "ratelimit.rules.tokens.billed", cause, "appendonly yes and maxmemory-policy noeviction");
            try (Node node = builder(StoreKind.REDIS, "1/day, store: memory")
                    .redis(redis.url())
                    .plain()) {
                assertThat(node.served(2, "tokens", "acme")).isOne();
            }
        }
    }

    @Test
    void aRedisThatDoesNotSayGetsAWarning() {
        try (RedisProcess redis = new RedisProcess("user default on nopass ~* +@all -info").start();
                Node node = builder(StoreKind.REDIS, "1/day").redis(redis.url()).plain()) {
            assertThat(node.warnings()).singleElement().asString().contains("doesn't say", "[tokens]");
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            algorithm: token-bucket        | algorithm: The rule is billed
            key: [user, ip]                | key: The rule is billed
            key: global                    | key: The rule is billed
            limit: 20/s                    | no limit of a day or more
            plans.anonymous: 5/h           | no limit of a day or more
            limit: [5/month, 9/30d]        | could be the allowance
            limit: [5/s overage 1, 9/day]  | is not the allowance
            limit: 0/day overage 10%       | a percentage of zero
            limit: 9/day overage -1        | overage unlimited
            reset-on-success: true         | reset-on-success: The rule is billed
            count: failed-logins           | count: The rule is billed
            lease: 1s                      | lease: The rule is billed
            scope: global                  | scope: The rule is billed
            fair-by: user                  | fair-by: The rule is billed
            billed: false                  | Only a billed rule has a ledger
            """)
    void aSettingThatCannotGoWithBilledStopsStartUp(String setting, String cause) {
        assertThatThrownBy(() -> builder(StoreKind.MEMORY, "5/day overage 1")
                        .yaml("ratelimit.rules.tokens." + setting)
                        .plain())
                .hasStackTraceContaining(cause);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            1000 per Month Overage 50 %  | [1000/1month overage 50%]
            [20/s, 9/day, overage: 5]     | [20/1s, 9/1d overage 5]
            0/month overage unlimited    | [0/1month overage unlimited]
            """)
    void overageReadsAsPeopleWriteItAndAsItIsShown(String text, String shown) {
        BilledRule billed = BilledRule.of("shop", "tokens", null);
        List<Limit> limits = LimitGrammar.limits(text, Algorithm.FIXED_WINDOW, List.of(billed));
        assertThat(limits).hasToString(shown);
        assertThat(LimitGrammar.limits(shown.replaceAll("[\\[\\]]", ""), Algorithm.FIXED_WINDOW, List.of(billed)))
                .isEqualTo(limits);
    }

    @Test
    void overageNeedsABilledRule() {
        assertThatThrownBy(() ->
                        StoreKind.MEMORY.withRules("r.limit: 5/day overage 1").plain())
                .hasStackTraceContaining("which only a billed rule has");
    }

    @Test
    void whileTheLimiterIsOffNoPaymentSeemsCredited() {
        try (Node node = builder(StoreKind.MEMORY, "1/day")
                .set("ratelimit.enabled=false")
                .plain()) {
            assertThatThrownBy(() -> node.bean(Billing.class).grant("tokens", "acme", "pay", 1, null))
                    .hasMessageContaining("ratelimit.enabled");
        }
    }
}
