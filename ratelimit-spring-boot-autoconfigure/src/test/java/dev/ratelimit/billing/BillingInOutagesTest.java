package dev.ratelimit.billing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Billing;
import dev.ratelimit.Decision;
import dev.ratelimit.Statement;
import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.NodeProcess;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.Ports;
import dev.ratelimit.testing.RedisCluster;
import dev.ratelimit.testing.SharedPostgres;
import dev.ratelimit.testing.SharedRedis;
import dev.ratelimit.testing.Sql;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

/** What is served is billed once, whichever answers of the store are lost. */
@ExtendWith(OutputCaptureExtension.class)
@Tag("tools")
class BillingInOutagesTest {

    private final TestClock clock = new TestClock();

    @TempDir
    private Path journal;

    private static FaultyLink linkTo(StoreKind store) {
        return new FaultyLink(portOf(store));
    }

    private static int portOf(StoreKind store) {
        String url = store == StoreKind.REDIS
                ? SharedRedis.URL
                : SharedPostgres.SQL.url().substring("jdbc:".length());
        return URI.create(url).getPort();
    }

    private NodeBuilder builder(StoreKind store, FaultyLink link, String limitAndMore) {
        NodeBuilder builder = store.withRules(BillingTest.RULE.formatted(limitAndMore))
                .clock(clock)
                .set("ratelimit.billing.journal=" + journal, "spring.lifecycle.timeout-per-shutdown-phase=200ms");
        return store == StoreKind.REDIS
                ? builder.redis(link.url())
                : builder.set("ratelimit.postgres.url=" + Sql.at(link.port()).url());
    }

    private static void goDown(FaultyLink link, Node node) {
        link.leadTo(Ports.free());
        link.cut();
        Waits.until("it is degraded", node::isDegraded);
    }

    private static void comeBack(FaultyLink link, StoreKind store) {
        link.leadTo(portOf(store));
    }

    /** The store may still be away, or too slow for a moment. */
    static <T> void awaitEqual(T expected, Callable<T> figures) {
        Awaitility.await()
                .ignoreException(IllegalStateException.class)
                .atMost(Duration.ofSeconds(40))
                .untilAsserted(() -> assertThat(figures.call()).isEqualTo(expected));
    }

    private static Decision fromTheStore(Node node, String customer, long cost) {
        Waits.until(
                "the store answers",
                () -> !node.limiter().tryAcquire("tokens", customer, 0).isApproximate());
        return node.limiter().tryAcquire("tokens", customer, cost);
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void aNodeServesItsPartOfAllowanceCreditAndOverageAndEachPeriodGetsItsOwn(StoreKind store) throws IOException {
        try (FaultyLink link = linkTo(store);
                Node node = builder(store, link, "100/month overage 20")
                        .set("ratelimit.instances=2")
                        .plain()) {
            clock.set(Instant.parse("2030-01-31T23:59:00Z"));
            awaitEqual(false, () -> node.bean(Billing.class).grant("tokens", "acme", "pay", 60, null));
            Decision early = fromTheStore(node, "acme", 20);
            goDown(link, node);
            assertThatThrownBy(() -> BillingTest.figures(node, "acme")).isInstanceOf(IllegalStateException.class);
            assertThatThrownBy(() -> BillingTest.all(node)).isInstanceOf(IllegalStateException.class);
            assertThat(node.served(200, "tokens", "acme")).isEqualTo((80 + 60 + 20) / 2);
            clock.advance(Duration.ofMinutes(2));
            early.settle(15);
            node.limiter().tryAcquire("tokens", "acme", 30).settle(9);
            comeBack(link, store);
            awaitEqual(
                    List.of(95L, 9L),
                    () -> BillingTest.all(node).stream().map(Statement::getUsed).toList());
        }
    }

    @ParameterizedTest
    @CsvSource({"REDIS,open", "POSTGRES,closed"})
    void whatComesTooLateForAFinalStatementGoesToTheRunningOne(StoreKind store, String policy) throws IOException {
        String mode = policy.equals("closed") ? ", mode: shadow" : "";
        try (FaultyLink link = linkTo(store);
                Node node = builder(store, link, "10/month, on-failure: " + policy + mode)
                        .plain()) {
            Decision early = fromTheStore(node, "acme", 3);
            awaitEqual(3L, () -> BillingTest.figures(node, "acme").get(0));
            goDown(link, node);
            node.limiter().tryAcquire("tokens", "acme", 5).settle(14);
            clock.set(Instant.parse("2030-02-01T01:00:00Z"));
            comeBack(link, store);
            awaitEqual(List.of(14L, 0L, 0L, 0L), () -> BillingTest.figures(node, "acme"));
            early.settle(1);
            awaitEqual(
                    List.of(3L, 12L),
                    () -> BillingTest.all(node).stream().map(Statement::getUsed).toList());
        }
    }

    @Test
    void aRevocationLeavesOutWhatAStoppedNodeHasServedAlone() throws IOException {
        String ledger = UUID.randomUUID().toString();
        try (FaultyLink link = linkTo(StoreKind.REDIS);
                FaultyLink healthy = linkTo(StoreKind.REDIS);
                Node other = builder(StoreKind.REDIS, healthy, "0/month")
                        .set("spring.application.name=" + ledger)
                        .plain()) {
            try (Node node = builder(StoreKind.REDIS, link, "0/month")
                    .set("spring.application.name=" + ledger, "ratelimit.instances=1")
                    .plain()) {
                node.bean(Billing.class).grant("tokens", "acme", "pay", 100, null);
                fromTheStore(node, "acme", 10);
                goDown(link, node);
                assertThat(node.served(30, "tokens", "acme")).isEqualTo(30);
            }
            assertThat(other.bean(Billing.class).revoke("tokens", "acme", "pay"))
                    .isEqualTo(60);
        }
    }

    @Test
    void aWorkerHasThePlanThatAnEarlierCallGaveInTheSameOutage() throws IOException {
        try (FaultyLink link = linkTo(StoreKind.REDIS);
                Node node = builder(StoreKind.REDIS, link, "1/month, plans.pro: 50/month")
                        .set("ratelimit.plan=claim:plan")
                        .plain()) {
            goDown(link, node);
            node.limiter().attempt("tokens").key("acme").plan("pro").acquire();
            assertThat(node.served(60, "tokens", "acme")).isEqualTo(49);
        }
    }

    @Test
    void aPrepaidCustomerWhomTheNodeHasNotSeenIsNotToldThatTheyHaveRunOut() throws IOException {
        try (FaultyLink link = linkTo(StoreKind.REDIS);
                Node node = builder(StoreKind.REDIS, link, "0/month").plain()) {
            goDown(link, node);
            assertThat(node.limiter().tryAcquire("tokens", "acme").isUnavailable())
                    .isTrue();
        }
    }

    @Test
    void aNodeThatCanCountNoMoreCustomersRefusesThemAndTheNextNodeBooksItsJournal(CapturedOutput log)
            throws IOException {
        try (FaultyLink link = linkTo(StoreKind.REDIS)) {
            NodeBuilder builder =
                    builder(StoreKind.REDIS, link, "10/month, on-failure: open").set("ratelimit.memory.capacity=1000");
            try (Node node = builder.plain()) {
                goDown(link, node);
                assertThat(IntStream.range(0, 2_100).filter(i -> node.served(1, "tokens", "c" + i) == 1))
                        .hasSize(2_000);
                assertThat(node.served(2, "tokens", "c7")).isEqualTo(2);
                assertThat(node.limiter().tryAcquire("tokens", "new").isUnavailable())
                        .isTrue();
                assertThat(node.warnings()).anyMatch(text -> text.contains("can count no more"));
            }
            assertThat(log).contains("stays in " + journal);
            comeBack(link, StoreKind.REDIS);
            try (Node next = builder.plain()) {
                awaitEqual(
                        2_002L,
                        () -> BillingTest.all(next).stream()
                                .mapToLong(Statement::getUsed)
                                .sum());
            }
            assertThat(journal).isEmptyDirectory();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void aStoppingNodeWaitsForTheStoreAndBillsWhatWasUsedAndNotTheEstimate(StoreKind store) throws IOException {
        try (FaultyLink link = linkTo(store)) {
            NodeBuilder builder =
                    builder(store, link, "1000/month").set("spring.lifecycle.timeout-per-shutdown-phase=40s");
            Node node = builder.plain();
            fromTheStore(node, "acme", 0);
            Decision running =
                    node.limiter().attempt("tokens").key("acme").cost(900).reserve();
            goDown(link, node);
            running.settle(12);
            CompletableFuture<?> stopped = CompletableFuture.runAsync(node::close);
            Waits.sleep(Duration.ofMillis(300));
            assertThat(stopped).isNotDone();
            comeBack(link, store);
            stopped.join();
            assertThat(journal).isEmptyDirectory();
            try (Node next = builder.plain()) {
                awaitEqual(List.of(12L, 0L, 0L, 0L), () -> BillingTest.figures(next, "acme"));
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void aFlappingStoreGivesNoFreshAllowance(StoreKind store) throws IOException {
        try (FaultyLink link = linkTo(store);
                Node node = builder(store, link, "100/month").plain()) {
            long served = 0;
            for (int flap = 0; flap < 3; flap++) {
                served += fromTheStore(node, "acme", 1).isAllowed() ? 1 : 0;
                goDown(link, node);
                served += node.served(105, "tokens", "acme");
                comeBack(link, store);
            }
            assertThat(served).isBetween(100L, 200L);
            awaitEqual(List.of(served, 0L, 0L, 0L), () -> BillingTest.figures(node, "acme"));
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void anOutageKnowsOfGrantsAndRevocationsAndItsUseIsSplitAsOfItsTime(StoreKind store) throws IOException {
        try (FaultyLink link = linkTo(store);
                Node node = builder(store, link, "10/month").plain()) {
            Billing billing = node.bean(Billing.class);
            fromTheStore(node, "acme", 10);
            billing.grant("tokens", "acme", "short", 50, TestClock.START.plus(Duration.ofMinutes(5)));
            billing.grant("tokens", "acme", "mistake", 499, null);
            billing.revoke("tokens", "acme", "mistake");
            goDown(link, node);
            assertThat(node.served(60, "tokens", "acme")).isEqualTo(50);
            assertThat(node.limiter().tryAcquire("tokens", "acme"))
                    .extracting(Decision::getReason, Decision::getRetryAfter)
                    .containsExactly(Decision.Reason.UNAVAILABLE, Optional.of(Duration.ofSeconds(1)));
            clock.advance(Duration.ofMinutes(10));
            comeBack(link, store);
            awaitEqual(List.of(60L, 50L, 0L, 0L), () -> BillingTest.figures(node, "acme"));
        }
    }

    @Test
    void whatAKilledProcessServedAloneIsBookedByAnother() throws IOException {
        String rules = BillingTest.RULE.formatted("1000/month, match: /api/**");
        try (FaultyLink link = linkTo(StoreKind.REDIS)) {
            String[] properties = {
                "spring.application.name=" + UUID.randomUUID(),
                "ratelimit.store=redis",
                "ratelimit.redis.url=" + link.url(),
                "ratelimit.billing.journal=" + journal
            };
            Node survivor = Node.withRules(rules).set(properties).plain();
            try (survivor) {
                try (NodeProcess killed = NodeProcess.start(Jvm.classpath(), rules, properties)) {
                    assertThat(killed.statuses(3, "/api/x", "Org", "acme")).containsOnly(200);
                    goDown(link, survivor);
                    assertThat(killed.statuses(20, "/api/x", "Org", "acme")).containsOnly(200);
                }
                comeBack(link, StoreKind.REDIS);
                awaitEqual(
                        23L,
                        () -> BillingTest.all(survivor).stream()
                                .mapToLong(Statement::getUsed)
                                .sum());
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"REDIS,local", "REDIS,closed", "POSTGRES,local", "POSTGRES,closed"})
    void theLawHoldsWhileAnswersAreLostDelayedAndCutOff(StoreKind store, String policy) throws IOException {
        try (FaultyLink link = linkTo(store)) {
            Random random = new Random(Integer.getInteger("seed", 0));
            holdsThrough(
                    builder(store, link, "300/month overage unlimited, on-failure: " + policy)
                            .set("ratelimit.timeout=400ms"),
                    () -> {
                        for (int round = 0; round < 5; round++) {
                            Waits.sleep(Duration.ofMillis(500 + random.nextInt(500)));
                            link.dropReplies(round % 3 == 0);
                            link.delayReplies(Duration.ofMillis(round % 3 == 1 ? 450 : 0));
                            Waits.sleep(Duration.ofMillis(round % 3 == 2 ? 0 : 900));
                            link.dropReplies(false);
                            link.delayReplies(Duration.ZERO);
                            link.cut();
                        }
                    });
        }
    }

    /** What it was sent while frozen runs when it thaws, long after the nodes have decided those requests alone. */
    @Test
    void theLawHoldsOnAClusterWhoseMasterFreezes() {
        try (RedisCluster cluster = new RedisCluster()) {
            IntStream.range(0, 3).forEach(i -> cluster.master(i).cli().run("CONFIG", "SET", "appendonly", "yes"));
            NodeBuilder builder = Node.withRules(BillingTest.RULE.formatted("300/month overage unlimited"))
                    .clock(clock)
                    .set(cluster.property(), "ratelimit.store=redis", "ratelimit.timeout=400ms");
            holdsThrough(
                    builder,
                    () -> IntStream.range(0, 3).forEach(i -> {
                        Waits.sleep(Duration.ofMillis(700));
                        cluster.master(i).freeze();
                        Waits.sleep(Duration.ofMillis(900));
                        cluster.master(i).thaw();
                    }));
        }
    }

    private void holdsThrough(NodeBuilder builder, Runnable faults) {
        int customers = 6;
        AtomicLongArray served = new AtomicLongArray(customers);
        AtomicInteger alone = new AtomicInteger();
        try (Node one = builder.plain();
                Node other = builder.plain()) {
            IntStream.range(0, customers)
                    .forEach(i -> awaitEqual(
                            false, () -> one.bean(Billing.class).grant("tokens", "c" + i, "pay", 900, null)));
            CompletableFuture<?> faulting = CompletableFuture.runAsync(faults);
            Parallel.map(8, 8, thread -> {
                for (Random random = new Random(thread); !faulting.isDone(); Waits.sleep(Duration.ofMillis(1))) {
                    int customer = random.nextInt(customers);
                    Decision decision =
                            (thread % 2 == 0 ? one : other).limiter().tryAcquire("tokens", "c" + customer, 5);
                    int actual = random.nextInt(10);
                    decision.settle(actual);
                    served.addAndGet(customer, decision.isAllowed() ? actual : 0);
                    alone.addAndGet(decision.isApproximate() ? 1 : 0);
                }
                return true;
            });
            faulting.join();
            assertThat(alone).hasPositiveValue();
            awaitEqual(
                    IntStream.range(0, customers)
                            .boxed()
                            .collect(Collectors.toMap(i -> "c" + i, i -> List.of(served.get(i), 900L))),
                    () -> BillingTest.all(one).stream()
                            .collect(Collectors.toMap(
                                    Statement::getCustomer,
                                    each -> List.of(each.getUsed(), each.getCreditUsed() + each.getCreditLeft()))));
        }
    }
}
