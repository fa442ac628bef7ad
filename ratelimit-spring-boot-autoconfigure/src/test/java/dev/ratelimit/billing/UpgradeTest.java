package dev.ratelimit.billing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Billing;
import dev.ratelimit.Decision;
import dev.ratelimit.billing.OldStore.Wallet;
import dev.ratelimit.billing.Recording.Figures;
import dev.ratelimit.billing.Recording.Grant;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** This build on the wallets that release 1 stored. It must answer as that release did. */
@Tag("tools")
class UpgradeTest {
    private static final String RULE = "tokens";
    /** Beyond the cap on overage, and so refused. */
    private static final String DEBTOR = "debtor";

    private static final Map<StoreKind, OldStore> STORES = new EnumMap<>(StoreKind.class);

    private final TestClock clock = new TestClock();

    @BeforeEach
    void setTheClock() {
        clock.set(Recording.END);
    }

    @AfterAll
    static void stopTheStores() {
        STORES.values().forEach(OldStore::close);
        STORES.clear();
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void statementsAndGrantsAreAsRecordedAndCallsGoOnFromThem(StoreKind kind) {
        try (Node node = builder(loaded(kind)).plain()) {
            assertAsRecorded(node);
            assertGrantsAreKnown(node);
            Recording.RUNNING.forEach(before -> assertNextCallGoesOn(node, before));
            assertThat(exported(node)).containsExactlyInAnyOrderElementsOf(exportAfterNextCalls());
        }
    }

    /** Nothing is read first, so these calls may come before their customers' import. */
    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void aCallStraightAfterStartUpKeepsThePeriodAndSpendsTheOldCredit(StoreKind kind) {
        try (Node node = builder(loaded(kind)).plain()) {
            Stream.of(
                            "anchored",
                            "anchor-moved",
                            "anchored-ended",
                            "subscribed-late",
                            "only-a-grant",
                            "dormant",
                            DEBTOR)
                    .forEach(customer -> assertNextCallGoesOn(node, recorded(customer)));
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void eachGrantKeepsItsExpiryAndWhatIsLeftOfIt(StoreKind kind) {
        try (Node node = builder(loaded(kind)).plain()) {
            Billing billing = node.bean(Billing.class);
            Instant expiry = Instant.parse("2030-05-10T00:00:00Z");
            clock.set(expiry.minusSeconds(1));
            assertThat(running(node, "expiring").creditLeft()).isEqualTo(25 + 70 + 11);
            clock.set(expiry);
            assertThat(running(node, "expiring").creditLeft()).isEqualTo(70 + 11);
            for (Grant grant : Recording.GRANTS) {
                assertThat(billing.revoke(RULE, grant.customer(), grant.id()))
                        .as("%s", grant)
                        .isEqualTo(grant.leftAt(expiry));
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void anImportThatIsCutOffIsFinishedByTheNextNode(StoreKind kind) throws IOException {
        OldStore store = loaded(kind);
        long all = store.recorded.size();
        Node first = null;
        try (FaultyLink link = new FaultyLink(store.port())) {
            link.delayReplies(Duration.ofMillis(150));
            first = builder(store)
                    .set(store.properties(link.port()))
                    .set("spring.lifecycle.timeout-per-shutdown-phase=1s")
                    .plain();
            Waits.until("some old wallets are gone", () -> store.walletsLeft() < all);
        } finally {
            // After the link, so that the node can finish nothing as it stops.
            if (first != null) {
                first.close();
            }
        }
        // Redis lists neither "only-a-grant" nor "dormant", so even a whole walk may leave two.
        assertThat(store.walletsLeft()).as("old wallets at the cut").isBetween(3L, all - 1);
        try (Node next = builder(store).plain()) {
            assertAsRecorded(next);
            assertGrantsAreKnown(next);
            Waits.until("all old wallets are gone", () -> store.walletsLeft() == 0);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void walletsWhoseDeletesWereLostAreNotImportedTwice(StoreKind kind) {
        OldStore store = loaded(kind);
        try (Node first = builder(store).plain()) {
            assertAsRecorded(first);
        }
        store.load(store.recorded);
        try (Node second = builder(store).plain()) {
            assertAsRecorded(second);
            assertGrantsAreKnown(second);
            Recording.RUNNING.forEach(before -> call(second, before.customer(), nextCost(before)));
        }
        // Only now would it show if an old wallet replaced its new record.
        store.load(store.recorded);
        try (Node third = builder(store).plain()) {
            assertThat(exported(third)).containsExactlyInAnyOrderElementsOf(exportAfterNextCalls());
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void aWalletOfAnUnknownVersionIsLeftAloneAndStopsOnlyItsCustomer(StoreKind kind) {
        OldStore store = emptied(kind);
        Wallet unreadable = store.recorded.stream()
                .filter(wallet -> wallet.isOf("topped-up"))
                .findFirst()
                .orElseThrow()
                .withVersion(2);
        store.load(List.of(unreadable));
        store.load(store.recorded);
        try (Node node = builder(store).plain()) {
            assertThat(call(node, "topped-up", 1).isUnavailable()).isTrue();
            StoreStatus status = node.bean(StoreStatus.class);
            Waits.until(
                    "the problem is named",
                    () -> String.valueOf(status.problem().get()).contains("can't be read"));
            Recording.RUNNING.stream()
                    .filter(before -> !before.customer().equals("topped-up"))
                    .forEach(before -> assertNextCallGoesOn(node, before));
            assertThat(call(node, "topped-up", 1).isUnavailable()).isTrue();
            assertThat(status.problem().get()).contains("can't be read");
        }
        assertThat(store.read(unreadable)).isEqualTo(unreadable.bytes());
    }

    private static OldStore emptied(StoreKind kind) {
        OldStore store = STORES.computeIfAbsent(kind, OldStore::start);
        store.clear();
        return store;
    }

    private static OldStore loaded(StoreKind kind) {
        OldStore store = emptied(kind);
        store.load(store.recorded);
        assertThat(store.walletsLeft()).isEqualTo(Recording.RUNNING.size());
        return store;
    }

    private NodeBuilder builder(OldStore store) {
        return Recording.application().clock(clock).set(store.properties(store.port()));
    }

    private static void assertAsRecorded(Node node) {
        assertThat(exported(node)).containsExactlyInAnyOrderElementsOf(Recording.STATEMENTS);
        Recording.RUNNING.forEach(
                recorded -> assertThat(running(node, recorded.customer())).isEqualTo(recorded));
    }

    private static void assertGrantsAreKnown(Node node) {
        Billing billing = node.bean(Billing.class);
        for (Grant grant : Recording.GRANTS) {
            assertThat(billing.grant(RULE, grant.customer(), grant.id(), grant.units(), grant.expiresAt()))
                    .as("%s", grant)
                    .isFalse();
            assertThatThrownBy(
                            () -> billing.grant(RULE, grant.customer(), grant.id(), grant.units() + 1, null),
                            "%s",
                            grant)
                    .isInstanceOf(IllegalArgumentException.class)
                    .hasMessageContaining("other units");
        }
    }

    private static void assertNextCallGoesOn(Node node, Figures before) {
        assertThat(call(node, before.customer(), nextCost(before)).isAllowed())
                .as(before.customer())
                .isEqualTo(!before.customer().equals(DEBTOR));
        assertThat(running(node, before.customer())).isEqualTo(afterNextCall(before));
    }

    /** For those with credit, it takes the rest of the allowance and about half of the credit. */
    private static long nextCost(Figures before) {
        return before.creditLeft() == 0 || before.allowance() == Long.MAX_VALUE
                ? 1
                : before.allowanceLeft() + before.creditLeft() / 2 + 1;
    }

    private static Figures afterNextCall(Figures before) {
        return before.customer().equals(DEBTOR) ? before : before.after(nextCost(before));
    }

    private static List<Figures> exportAfterNextCalls() {
        return Stream.concat(
                        Recording.STATEMENTS.stream().filter(each -> !each.end().isAfter(Recording.END)),
                        Recording.RUNNING.stream().map(UpgradeTest::afterNextCall))
                .toList();
    }

    private static Decision call(Node node, String customer, long cost) {
        String plan = Recording.PLANS.get(customer);
        return plan == null
                ? node.limiter().tryAcquire(RULE, customer, cost)
                : node.limiter()
                        .attempt(RULE)
                        .key(customer)
                        .plan(plan)
                        .cost(cost)
                        .acquire();
    }

    private static Figures recorded(String customer) {
        return Recording.RUNNING.stream()
                .filter(each -> each.customer().equals(customer))
                .findFirst()
                .orElseThrow();
    }

    private static Figures running(Node node, String customer) {
        return Figures.of(node.bean(Billing.class).statement(RULE, customer));
    }

    private static List<Figures> exported(Node node) {
        return node.bean(Billing.class)
                .statements(RULE, Instant.MIN, Instant.MAX)
                .map(Figures::of)
                .toList();
    }
}
