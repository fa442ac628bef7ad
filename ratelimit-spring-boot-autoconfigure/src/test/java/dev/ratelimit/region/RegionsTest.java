package dev.ratelimit.region;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.ratelimit.internal.region.MovingShares;
import dev.ratelimit.internal.region.Regions;
import dev.ratelimit.internal.store.StoreUnavailableException;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Two regions and a coordinator, each a real server. The tests move the clock and run each round themselves. */
class RegionsTest {
    private static final int LIMIT = 1000;
    // So long that no round but the first runs by itself.
    private static final Duration INTERVAL = Duration.ofMinutes(10);

    private final TestClock clock = new TestClock();

    @AutoClose
    private final RedisProcess coordinator = new RedisProcess().start();

    @AutoClose
    private final RedisProcess euRedis = new RedisProcess().start();

    @AutoClose
    private final RedisProcess usRedis = new RedisProcess().start();

    private NodeBuilder region(String name) {
        // Too slow a refill to matter, so that what is served can be counted exactly.
        return Node.withRules("r: {scope: global, limit: " + LIMIT + "/366d}")
                .clock(clock)
                .redis((name.equals("eu") ? euRedis : usRedis).url())
                .set(
                        "ratelimit.namespace=shop",
                        "ratelimit.region.name=" + name,
                        "ratelimit.region.shares.eu=1",
                        "ratelimit.region.shares.us=1",
                        "ratelimit.region.coordinator=" + coordinator.url(),
                        "ratelimit.region.rebalance=" + INTERVAL,
                        "ratelimit.remember-refusals=false");
    }

    private static long share(Node node, String caller) {
        return node.limiter().tryAcquire("r", caller, 0).getQuotas().get(0).getLimit();
    }

    private static Node started(Node node) {
        Waits.until("it reaches the coordinator", () -> catchThrowable(shares(node)::rebalanceNow) == null);
        return node;
    }

    private static MovingShares shares(Node node) {
        return requireNonNull(node.bean(Regions.class).moving());
    }

    private void rebalance(Node... regions) {
        clock.advanceMillis(1000);
        Stream.of(regions).forEach(node -> shares(node).rebalanceNow());
    }

    private static double stale(Node node) {
        return node.gauge("ratelimit.shares.stale");
    }

    @Test
    void callersInOppositeRegionsEachGetNineTenthsWithinFiveRebalances() {
        try (Node eu = started(region("eu").plain());
                Node euToo = region("eu").plain();
                Node us = started(region("us").plain())) {
            long[] served = {eu.served(500, "r", "european"), us.served(500, "r", "american")};
            for (int round = 0; round < 5; round++) {
                rebalance(eu, us);
                served[0] += eu.served(500, "r", "european");
                served[1] += us.served(500, "r", "american");
            }
            assertThat(served).containsExactly(975, 975);
            assertThat(share(euToo, "european")).isEqualTo(975);
            assertThat(us.served(50, "r", "european"))
                    .as("an idle region keeps a floor")
                    .isEqualTo(25);
            assertThat(share(eu, "quiet")).isEqualTo(500);
        }
    }

    @Test
    void movingAHalfSpentQuotaCreatesNothingWhileTheCoordinatorComesAndGoes() {
        try (Node eu = started(region("eu").plain());
                Node us = started(region("us").plain())) {
            long served = us.served(250, "r", "k");
            for (int round = 0; round < 5; round++) {
                served += eu.served(600, "r", "k");
                rebalance(eu, us);
            }
            assertThat(served).as("shares moved").isGreaterThan(850);

            coordinator.kill();
            clock.advance(INTERVAL.multipliedBy(4));
            assertThatThrownBy(() -> rebalance(eu)).isInstanceOf(StoreUnavailableException.class);
            assertThat(List.of(stale(eu), stale(us))).containsOnly(1.0);
            served += eu.served(200, "r", "k") + us.served(200, "r", "k");

            coordinator.start();
            Waits.until("both reach the coordinator", () -> catchThrowable(() -> rebalance(eu, us)) == null);
            for (int round = 0; round < 5; round++) {
                rebalance(eu, us);
                served += eu.served(200, "r", "k") + us.served(200, "r", "k");
            }
            assertThat(List.of(stale(eu), stale(us))).containsOnly(0.0);
            assertThat(served).isEqualTo(LIMIT);
            assertThat(eu.count("ratelimit.fallbacks") + us.count("ratelimit.fallbacks"))
                    .isZero();
        }
    }

    @Test
    void theFallbackTakesItsPartOfTheMovedShareAndTheOtherRegionNotices() {
        try (Node eu = started(region("eu").web());
                Node us = started(region("us").set("ratelimit.instances=5").plain())) {
            for (int round = 0; round < 5; round++) {
                eu.served(500, "r", "k");
                rebalance(eu, us);
            }
            assertThat(share(eu, "k")).isEqualTo(975);

            usRedis.kill();
            assertThat(List.of(us.served(200, "r", "k"), us.served(200, "r", "untracked")))
                    .containsExactly(5L, 100L);
            clock.advance(INTERVAL.multipliedBy(3));
            rebalance(eu);
            Http.Reply health = eu.get("/actuator/health");
            assertThat(health.status()).isEqualTo(200);
            assertThat(health.body()).contains("\"sharesStale\":true,\"silentRegions\":[\"us\"]");
        }
    }

    /** The one test here whose rounds run by themselves. It waits for a state that, once reached, stays. */
    @Test
    void regionsThatDisagreeAreReported() {
        try (Node eu = region("eu").set("ratelimit.region.rebalance=200ms").web();
                Node us = region("us")
                        .set("ratelimit.region.rebalance=200ms", "ratelimit.region.shares.us=3")
                        .plain()) {
            Waits.until(
                    "both notice",
                    () -> eu.gauge("ratelimit.shares.disagreeing") + us.gauge("ratelimit.shares.disagreeing") == 2);
            assertThat(eu.get("/actuator/health").body()).contains("\"disagreeingRegions\":{\"us\":\"eu=1,us=3\"}");
        }
    }
}
