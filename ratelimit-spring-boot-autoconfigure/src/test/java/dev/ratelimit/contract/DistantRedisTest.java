package dev.ratelimit.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.RedisProcess;
import java.time.Duration;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** On a slow link, several batches are on their way at once. */
class DistantRedisTest {
    @AutoClose
    private final RedisProcess redis = new RedisProcess().start();

    @AutoClose
    private final FaultyLink link = new FaultyLink(redis.port());

    @Test
    void aClaimNeverOvertakesTheReleaseThatMakesRoomForIt() {
        link.delayReplies(Duration.ofMillis(1));
        try (Node node =
                Node.withRules("r: {limit: 1 concurrent}").redis(link.url()).plain()) {
            long refused = Parallel.count(64, 20_000, call -> {
                try (Decision decision =
                        node.limiter().tryAcquire("r", Thread.currentThread().getName())) {
                    return !decision.isAllowed();
                }
            });
            assertThat(refused).isZero();
        }
    }
}
