package dev.ratelimit.local;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.util.List;
import org.junit.jupiter.api.Test;

class LeaseTest {
    private static final int BUDGET = 60_000;

    private final TestClock clock = new TestClock();
    private final NodeBuilder builder = StoreKind.REDIS
            .withRules("r: {limit: 1/366d burst " + BUDGET + ", lease: 1s}")
            .clock(clock);

    private static long leftInRedis(Node node) {
        return node.left("r", "key=k").get(0);
    }

    @Test
    void aQuietKeyIsExact() {
        try (Node node = builder.plain()) {
            for (int i = 1; i <= 30; i++) {
                clock.advanceMillis(200);
                assertThat(node.limiter()
                                .tryAcquire("r", "k")
                                .getQuotas()
                                .get(0)
                                .getRemaining())
                        .isEqualTo(BUDGET - i);
            }
            assertThat(node.count("ratelimit.sources", "source", "lease")).isZero();
        }
    }

    @Test
    void aHotKeyIsServedLocallyHoldsAtMostItsShareAndReturnsTheRest() {
        try (Node node = builder.set("ratelimit.instances=10").plain()) {
            assertThat(node.served(20_000, "r", "k")).isEqualTo(20_000);
            assertThat(node.count("ratelimit.sources", "source", "lease")).isGreaterThan(10_000);
            assertThat(BUDGET - 20_000 - leftInRedis(node)).isBetween(0L, BUDGET / 10L);
            Waits.until("the rest is returned", () -> {
                clock.advanceMillis(1000);
                return leftInRedis(node) == BUDGET - 20_000;
            });
        }
    }

    @Test
    void unevenNodesNeverPassTheBudgetAndUseNearlyAll() {
        builder.set("ratelimit.instances=3");
        try (Node busy = builder.plain();
                Node steady = builder.plain();
                Node quiet = builder.plain()) {
            List<Long> served = Parallel.map(
                    8, 800, i -> busy.served(89, "r", "k") + steady.served(10, "r", "k") + quiet.served(1, "r", "k"));
            assertThat(served.stream().mapToLong(Long::longValue).sum()).isBetween(BUDGET * 95L / 100, (long) BUDGET);
            assertThat(quiet.count("ratelimit.decisions", "outcome", "allowed"))
                    .as("the quiet node is not starved")
                    .isGreaterThan(500);
        }
    }
}
