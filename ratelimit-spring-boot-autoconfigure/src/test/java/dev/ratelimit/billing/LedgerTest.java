package dev.ratelimit.billing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.AnchorResolver;
import dev.ratelimit.Attempt;
import dev.ratelimit.Billing;
import dev.ratelimit.Decision;
import dev.ratelimit.Grant;
import dev.ratelimit.LimitResolver;
import dev.ratelimit.Quota;
import dev.ratelimit.RateLimitEvent;
import dev.ratelimit.Statement;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.SharedPostgres;
import dev.ratelimit.testing.Sql;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.assertj.core.groups.Tuple;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The ledger's laws, each by one example on every store. */
class LedgerTest {
    private final TestClock clock = new TestClock();
    private final Map<String, Instant> anchors = new ConcurrentHashMap<>();
    private volatile Supplier<@Nullable String> contract = () -> null;

    private NodeBuilder builder(StoreKind store, String limitAndMore) {
        return store.withRules(BillingTest.RULE.formatted(limitAndMore))
                .clock(clock)
                .set("ratelimit.plan=claim:plan")
                .bean("contracts", LimitResolver.class, request -> contract.get())
                .bean("anchors", AnchorResolver.class, request -> anchors.get(request.getKey()));
    }

    private static Attempt attempt(Node node, long cost) {
        return node.limiter().attempt("tokens").key("acme").cost(cost);
    }

    private static Statement statement(Node node) {
        return node.bean(Billing.class).statement("tokens", "acme");
    }

    @ParameterizedTest
    @EnumSource
    void aRefundAfterATopUpLeavesNoOverage(StoreKind store) {
        try (Node node = builder(store, "1000/month overage 5000").plain()) {
            attempt(node, 1000).acquire();
            Decision taken = attempt(node, 800).acquire();
            node.bean(Billing.class).grant("tokens", "acme", "pay", 2000, null);
            attempt(node, 500).acquire();
            taken.settle(0);
            assertThat(BillingTest.figures(node, "acme")).containsExactly(1500L, 500L, 0L, 1500L);
        }
    }

    @ParameterizedTest
    @EnumSource
    void theLastKnownLimitsStandWhenTheResolverThrowsOrAWorkerGivesNoPlan(StoreKind store) {
        try (Node node = builder(store, "[1/min, 100/month overage 500], plans: {pro: [5000/min, 3000/month]}")
                .plain()) {
            node.bean(Billing.class).grant("tokens", "acme", "pay", 500, null);
            contract = () -> "1000000/month";
            attempt(node, 2000).plan("pro").acquire();
            contract = () -> {
                throw new IllegalStateException("The table is locked");
            };
            assertThat(attempt(node, 1500).plan("pro").acquire().getQuotas())
                    .extracting(Quota::getLimit)
                    .containsExactly(1_000_000L);
            assertThat(BillingTest.figures(node, "acme")).containsExactly(3500L, 0L, 0L, 500L);
            contract = () -> null;
            node.limiter().attempt("tokens").key("other").plan("PRO").cost(200).acquire();
            assertThat(node.limiter()
                            .attempt("tokens")
                            .caller("header:Org", "other")
                            .cost(800)
                            .acquire()
                            .getQuotas())
                    .extracting(Quota::getRemaining)
                    .containsExactly(4000L, 2000L);
            assertThat(node.bean(Billing.class).statement("tokens", "other"))
                    .extracting(Statement::getPlan, Statement::getOverage)
                    .containsExactly("pro", 0L);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aReservationCountsAgainstWhatRemainsAndIsBilledOnlyWhenSettledAndOnlyUpToTheCap(StoreKind store) {
        try (Node node = builder(store, "1000/month overage 300").plain()) {
            try (Decision abandoned = attempt(node, 1300).reserve()) {
                assertThat(abandoned.isAllowed()).isTrue();
                assertThat(statement(node))
                        .extracting(Statement::getUsed, Statement::getReserved)
                        .containsExactly(0L, 1300L);
                assertThat(attempt(node, 0).acquire().getRetryAfter()).contains(Duration.ofSeconds(1));
            }
            try (Decision running = attempt(node, 100).reserve()) {
                clock.advance(Duration.ofDays(1));
                running.settle(2000);
            }
            assertThat(statement(node))
                    .extracting(
                            Statement::getUsed,
                            Statement::getOverage,
                            Statement::getExcess,
                            Statement::getReserved,
                            Statement::getDays)
                    .containsExactly(2000L, 300L, 700L, 0L, Map.of(LocalDate.of(2030, 1, 7), 2000L));
            assertThat(attempt(node, 0).reserve().isAllowed()).isFalse();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void theReservationOfALiveNodeLastsAndThatOfAStoppedOneLapses(StoreKind store) {
        NodeBuilder builder = builder(store, "100/month");
        try (Node other = builder.plain()) {
            try (Node node = builder.plain()) {
                Decision running = attempt(node, 100).reserve();
                clock.advance(Duration.ofMinutes(5));
                Waits.until("it is renewed", () -> statement(other).getReserved() == 100);
                assertThat(running.isAllowed()).isTrue();
            }
            assertThat(attempt(other, 1).acquire().isAllowed()).isFalse();
            clock.advance(Duration.ofSeconds(30));
            assertThat(attempt(other, 100).acquire().isAllowed()).isTrue();
            assertThat(statement(other).getUsed()).isEqualTo(100);
        }
    }

    @Test
    void aRevocationDoesNotReportWhatARunningCallMayStillSpend() {
        try (Node node = builder(StoreKind.MEMORY, "0/month").plain()) {
            node.bean(Billing.class).grant("tokens", "acme", "pay", 100, null);
            Decision running = attempt(node, 90).reserve();
            assertThat(node.bean(Billing.class).revoke("tokens", "acme", "pay")).isEqualTo(10);
            running.settle(90);
            assertThat(node.bean(Billing.class).revoke("tokens", "acme", "pay"))
                    .as("A repeat")
                    .isEqualTo(10);
            assertThat(BillingTest.figures(node, "acme")).containsExactly(90L, 90L, 0L, 0L);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aRefundAfterItsPeriodIsFinalComesOffTheRunningOneAndTheRestIsCredit(StoreKind store) {
        try (Node node = builder(store, "100/month").plain()) {
            Decision first = attempt(node, 60).acquire();
            Decision second = attempt(node, 40).acquire();
            clock.advance(Duration.ofDays(40));
            attempt(node, 25).acquire();
            first.settle(0);
            second.settle(30);
            assertThat(BillingTest.figures(node, "acme")).containsExactly(0L, 0L, 0L, 45L);
            assertThat(node.bean(Billing.class).grants("tokens", "acme")).hasSize(1);
            assertThat(node.served(200, "tokens", "acme")).isEqualTo(145);
            assertThat(BillingTest.all(node)).extracting(Statement::getUsed).containsExactly(100L, 145L);
        }
    }

    @Test
    void aReservationThatNobodyCanSettleAnyMoreIsGivenBack() {
        try (Node node = builder(StoreKind.MEMORY, "100/month").plain()) {
            assertThat(attempt(node, 100).reserve().isAllowed()).isTrue();
            clock.advance(Duration.ofSeconds(2));
            Waits.until("it is given back", () -> {
                System.gc();
                return statement(node).getReserved() == 0;
            });
        }
    }

    @Test
    void closingAReservationOfAPlainRuleGivesItBackUnlessItWasSettled() {
        try (Node node =
                StoreKind.MEMORY.withRules("tokens.limit: 100/day").clock(clock).plain()) {
            attempt(node, 60).reserve().close();
            try (Decision decision = attempt(node, 60).reserve()) {
                decision.settle(30);
            }
            assertThat(node.left("tokens", "key=acme")).containsExactly(70L);
        }
    }

    @ParameterizedTest
    @EnumSource
    void anAnchorJustBeforeThePeriodsEndBeginsAFreshPeriod(StoreKind store) {
        anchors.put("acme", Instant.parse("2030-01-01T10:00:00Z"));
        try (Node node = builder(store, "1000/month").plain()) {
            attempt(node, 800).acquire();
            anchors.put("acme", Instant.parse("2030-02-01T09:55:00Z"));
            clock.set(Instant.parse("2030-02-01T09:57:00Z"));
            attempt(node, 1).acquire();
            assertThat(BillingTest.all(node))
                    .extracting(each -> each.getEnd().toString(), Statement::getUsed)
                    .containsExactly(
                            Tuple.tuple("2030-02-01T09:55:00Z", 800L), Tuple.tuple("2030-03-01T09:55:00Z", 1L));
        }
    }

    @ParameterizedTest
    @EnumSource
    void aCorrectionTakesBackTheLatestUseOnceAndACancellationEndsThePeriod(StoreKind store) {
        try (Node node = builder(store, "100/month overage 50").plain()) {
            Billing billing = node.bean(Billing.class);
            billing.grant("tokens", "acme", "pay", 20, null);
            attempt(node, 110).acquire();
            clock.advance(Duration.ofDays(1));
            attempt(node, 30).acquire();
            assertThat(billing.adjust("tokens", "acme", "sorry", -35, "Our fault"))
                    .isTrue();
            assertThat(billing.adjust("tokens", "acme", "sorry", -35, "Our fault"))
                    .isFalse();
            assertThatThrownBy(() -> billing.adjust("tokens", "acme", "more", -106, "Too much"))
                    .isInstanceOf(IllegalArgumentException.class)
                    .hasMessageContaining("the 105");
            billing.adjust("tokens", "acme", "missed", 2, "An import");
            assertThat(billing.grants("tokens", "acme"))
                    .extracting(Grant::getId, Grant::getUnits, Grant::getLeft)
                    .containsExactly(Tuple.tuple("pay", 20L, 13L));
            Statement closed = billing.closePeriod("tokens", "acme");
            assertThat(closed)
                    .extracting(
                            Statement::getEnd,
                            Statement::getUsed,
                            Statement::getAdjusted,
                            Statement::getOverage,
                            Statement::getDays)
                    .containsExactly(
                            clock.instant(),
                            107L,
                            -33L,
                            0L,
                            Map.of(LocalDate.of(2030, 1, 7), 105L, LocalDate.of(2030, 1, 8), 2L));
            assertThat(billing.closePeriod("tokens", "acme")).isEqualTo(closed);
            attempt(node, 1).acquire();
            assertThat(billing.statements("tokens", "acme"))
                    .extracting(Statement::getUsed)
                    .containsExactly(107L, 1L);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aCustomerWhoIsForgottenLeavesNothing(StoreKind store) {
        try (Node node = builder(store, "100/month").plain()) {
            Billing billing = node.bean(Billing.class);
            billing.grant("tokens", "acme", "pay", 20, null);
            attempt(node, 110).acquire();
            node.served(1, "tokens", "other");
            billing.forget("tokens", "acme");
            assertThat(BillingTest.all(node)).extracting(Statement::getCustomer).containsExactly("other");
            assertThat(billing.grants("tokens", "acme")).isEmpty();
            assertThat(node.served(101, "tokens", "acme")).isEqualTo(100);
            assertThat(BillingTest.all(node)).hasSize(2);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aThresholdIsOfAllowanceAndCreditAndAGrantArmsItAgain(StoreKind store) {
        List<Long> remaining = new CopyOnWriteArrayList<>();
        try (Node node = builder(store, "10/month, notify-at: 100%").plain()) {
            node.context().addApplicationListener(event -> {
                if (event instanceof RateLimitEvent threshold) {
                    remaining.add(threshold.getQuota().getRemaining());
                }
            });
            for (int topUp = 1; topUp <= 2; topUp++) {
                int events = topUp;
                node.bean(Billing.class).grant("tokens", "acme", "pay-" + topUp, 90, null);
                node.served(100, "tokens", "acme");
                Waits.until("it is announced", () -> remaining.size() == events);
            }
            assertThat(remaining).containsExactly(0L, 0L);
        }
    }

    @Test
    void aNameThatIsNoValidTextIsRefused() {
        try (Node node = builder(StoreKind.MEMORY, "10/month").plain()) {
            Billing billing = node.bean(Billing.class);
            assertThatThrownBy(() -> billing.grant("tokens", "a\ud800", "pay", 1, null))
                    .hasMessageContainingAll("customer:", "surrogate");
            assertThatThrownBy(() -> billing.grant("tokens", "a", "a\ud800", 1, null))
                    .hasMessageContainingAll("id:", "surrogate");
            assertThat(node.limiter().tryAcquire("tokens", "a\ud800").getReason())
                    .isEqualTo(Decision.Reason.MISSING_KEY);
            assertThat(node.served(1, "tokens", "a😀")).isEqualTo(1);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void aNodeWhoseClockIsAheadHidesNoCredit(StoreKind store) {
        NodeBuilder builder = store.withRules(BillingTest.RULE.formatted("0/month"))
                .bean("clock", Clock.class, Clock.offset(Clock.systemUTC(), Duration.ofDays(40)));
        try (Node node = builder.plain()) {
            node.bean(Billing.class)
                    .grant("tokens", "acme", "pay", 50, Instant.now().plus(Duration.ofDays(1)));
            assertThat(node.served(3, "tokens", "acme")).isEqualTo(3);
            assertThat(statement(node).getCreditLeft()).isEqualTo(47);
            assertThat(statement(node).getStart()).isBeforeOrEqualTo(Instant.now());
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void fourNodesServeOneCustomerExactlyWhileCreditComes(StoreKind store) {
        NodeBuilder builder = builder(store, "500/month overage 100");
        List<Node> nodes = Stream.generate(builder::plain).limit(4).toList();
        try {
            long served = Parallel.count(32, 2_000, i -> {
                if (i % 50 == 0 && i < 500) {
                    nodes.get(i % 3).bean(Billing.class).grant("tokens", "acme", "pay-" + i, 20, null);
                }
                return nodes.get(i % 4).served(1, "tokens", "acme") == 1;
            });
            assertThat(served + nodes.get(0).served(300, "tokens", "acme")).isEqualTo(800);
            BillingInOutagesTest.awaitEqual(
                    List.of(800L, 200L, 100L, 0L), () -> BillingTest.figures(nodes.get(1), "acme"));
        } finally {
            nodes.forEach(Node::close);
        }
    }

    @Test
    void financeReadsStatementsWithSqlAndAnUnreadableRecordIsKept() {
        String name = UUID.randomUUID().toString();
        Sql sql = SharedPostgres.SQL;
        NodeBuilder builder = builder(StoreKind.POSTGRES, "100/month overage 5").set("spring.application.name=" + name);
        try (Node node = builder.plain()) {
            attempt(node, 1).acquire().settle(120);
            node.served(1, "tokens", "nul\0" + name);
        }
        clock.set(Instant.parse("2030-02-01T01:00:00Z"));
        try (Node node = builder.plain()) {
            String rows =
                    "SELECT concat_ws(' ', period_end AT TIME ZONE 'UTC', used, overage, excess, days) FROM ratelimit_statements"
                            + " WHERE final AND customer = 'acme' AND ledger = '" + name + "'";
            BillingInOutagesTest.awaitEqual(
                    List.of("2030-02-01 00:00:00 120 5 15 {\"2030-01-07\": 120}"), () -> sql.run(rows));
            node.bean(Billing.class).forget("tokens", "acme");
            assertThat(sql.run(rows)).isEmpty();

            String ofRecord = " WHERE position(convert_to('" + name + "', 'UTF8') IN state) > 0 AND id LIKE '%r/%'";
            sql.run("UPDATE ratelimit_buckets SET state = set_byte(state, 8, 3)" + ofRecord);
            List<String> damaged = sql.run("SELECT state FROM ratelimit_buckets" + ofRecord);
            assertThat(node.limiter().tryAcquire("tokens", "nul\0" + name).isUnavailable())
                    .isTrue();
            assertThatThrownBy(() -> node.bean(Billing.class).grant("tokens", "nul\0" + name, "pay", 1, null))
                    .hasMessageContaining("can't be read");
            assertThat(node.bean(StoreStatus.class).problem().get()).contains("'nul?" + name + "' can't be read");
            assertThat(sql.run("SELECT state FROM ratelimit_buckets" + ofRecord))
                    .hasSize(1)
                    .isEqualTo(damaged);
        }
    }
}
