package dev.ratelimit.region;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Two regions and a coordinator, each a real server. */
class RegionsTest {
    private static final int LIMIT = 1000;

    @AutoClose
    private final RedisProcess coordinator = new RedisProcess().start();

    @AutoClose
    private final RedisProcess euRedis = new RedisProcess().start();

    @AutoClose
    private final RedisProcess usRedis = new RedisProcess().start();

    private NodeBuilder region(String name, String rebalance) {
        // Too slow a refill to matter, so that what is served can be counted exactly.
        return Node.withRules("r: {scope: global, limit: " + LIMIT + "/366d}")
                .redis((name.equals("eu") ? euRedis : usRedis).url())
                .set(
                        "ratelimit.namespace=shop",
                        "ratelimit.region.name=" + name,
                        "ratelimit.region.shares.eu=1",
                        "ratelimit.region.shares.us=1",
                        "ratelimit.region.coordinator=" + coordinator.url(),
                        "ratelimit.region.rebalance=" + rebalance,
                        "ratelimit.remember-refusals=false");
    }

    private static long share(Node node, String caller) {
        return node.limiter().tryAcquire("r", caller, 0).getQuotas().get(0).getLimit();
    }

    private static void awaitStale(boolean stale, Node... nodes) {
        Waits.until(
                "stale is " + stale,
                () -> Stream.of(nodes).allMatch(node -> node.gauge("ratelimit.shares.stale") == (stale ? 1 : 0)));
    }

    @Test
    void callersInOppositeRegionsEachGetNineTenthsWithinFiveRebalances() {
        try (Node eu = region("eu", "2s").plain();
                Node euToo = region("eu", "2s").plain();
                Node us = region("us", "2s").plain()) {
            long[] served = {eu.served(500, "r", "european"), us.served(500, "r", "american")};
            long deadline = System.nanoTime() + Duration.ofSeconds(10).toNanos();
            while (System.nanoTime() < deadline && Math.min(served[0], served[1]) < 900) {
                served[0] += eu.served(50, "r", "european");
                served[1] += us.served(50, "r", "american");
                Waits.sleep(Duration.ofMillis(10));
            }
            assertThat(Math.min(served[0], served[1])).isGreaterThanOrEqualTo(900);
            assertThat(share(euToo, "european")).isEqualTo(share(eu, "european"));
            assertThat(us.served(1, "r", "european"))
                    .as("an idle region keeps a floor")
                    .isOne();
            assertThat(share(eu, "quiet")).isEqualTo(500);
        }
    }

    @Test
    void movingAHalfSpentQuotaCreatesNothingWhileTheCoordinatorComesAndGoes() {
        try (Node eu = region("eu", "200ms").plain();
                Node us = region("us", "200ms").plain()) {
            AtomicLong served = new AtomicLong(us.served(250, "r", "k"));
            Waits.until("shares move", () -> served.addAndGet(eu.served(50, "r", "k")) > 850);
            Runnable saturate = () -> served.addAndGet(eu.served(20, "r", "k") + us.served(20, "r", "k"));
            coordinator.freeze();
            awaitStale(true, eu, us);
            IntStream.range(0, 20).forEach(i -> saturate.run());
            coordinator.thaw();
            awaitStale(false, eu, us);
            for (int i = 0; i < 40; i++) {
                saturate.run();
                Waits.sleep(Duration.ofMillis(40));
            }
            assertThat(served.get()).isBetween(950L, (long) LIMIT);
            assertThat(eu.count("ratelimit.fallbacks") + us.count("ratelimit.fallbacks"))
                    .isZero();
        }
    }

    @Test
    void theFallbackTakesItsPartOfTheMovedShareAndTheOtherRegionNotices() {
        try (Node eu = region("eu", "200ms").web();
                Node us = region("us", "200ms").set("ratelimit.instances=5").plain()) {
            Waits.until("shares move", () -> eu.served(50, "r", "k") >= 0 && share(eu, "k") == 975);
            awaitStale(false, us);
            usRedis.kill();
            assertThat(List.of(us.served(200, "r", "k"), us.served(200, "r", "untracked")))
                    .containsExactly(5L, 100L);
            Waits.until(
                    "health names the region",
                    () -> eu.get("/actuator/health")
                            .body()
                            .contains("\"sharesStale\":true,\"silentRegions\":[\"us\"]"));
            assertThat(eu.get("/actuator/health").status()).isEqualTo(200);
        }
    }

    @Test
    void regionsThatDisagreeAreReported() {
        try (Node eu = region("eu", "200ms").web();
                Node us = region("us", "200ms")
                        .set("ratelimit.region.shares.us=3")
                        .plain()) {
            Waits.until(
                    "both notice",
                    () -> eu.gauge("ratelimit.shares.disagreeing") + us.gauge("ratelimit.shares.disagreeing") == 2);
            assertThat(eu.get("/actuator/health").body()).contains("\"disagreeingRegions\":{\"us\":\"eu=1,us=3\"}");
        }
    }
}
