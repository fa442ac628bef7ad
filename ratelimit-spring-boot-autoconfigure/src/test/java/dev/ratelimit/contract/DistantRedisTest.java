package dev.ratelimit.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.engine.SlotRenewer;
import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.RedisProcess;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** On a slow link, several batches are on their way at once. */
@Tag("tools")
class DistantRedisTest {
    @AutoClose
    private final RedisProcess redis = new RedisProcess().start();

    @AutoClose
    private final FaultyLink link = new FaultyLink(redis.port());

    @Test
    void aClaimNeverOvertakesTheReleaseThatMakesRoomForIt() {
        try (Node node = distantNode()) {
            assertThat(refusedOf(20_000, node)).isZero();
        }
    }

    @Test
    void aRenewalNeverBringsBackASlotThatWasReleased() {
        try (Node node = distantNode()) {
            CompletableFuture<Long> refused = CompletableFuture.supplyAsync(() -> refusedOf(40_000, node));
            while (!refused.isDone()) {
                node.bean(SlotRenewer.class).renew();
            }
            assertThat(refused.join()).isZero();
        }
    }

    private Node distantNode() {
        link.delayReplies(Duration.ofMillis(1));
        return Node.withRules("r: {limit: 1 concurrent}").redis(link.url()).plain();
    }

    /** Each thread is a caller of its own, and asks again as soon as it has let go. */
    private static long refusedOf(int calls, Node node) {
        return Parallel.count(64, calls, call -> {
            try (Decision decision =
                    node.limiter().tryAcquire("r", Thread.currentThread().getName())) {
                return !decision.isAllowed();
            }
        });
    }
}
