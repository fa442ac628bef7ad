package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Real time is the subject. A slow machine can only make fewer calls. */
@Tag("tools")
class IdleTest {
    @Test
    void anIdleNodeMakesAtMostOneScriptCallASecond() {
        try (RedisProcess redis = new RedisProcess().start();
                Node node = Node.withRules("r: {limit: 1/s}").redis(redis.url()).plain()) {
            Waits.until("it has started up", () -> redis.cli().info("cmdstat_zadd:calls=") >= 2);
            long start = System.nanoTime();
            long before = redis.cli().scriptCalls();
            Waits.sleep(Duration.ofSeconds(9));
            assertThat(redis.cli().scriptCalls() - before)
                    .isBetween(1L, Duration.ofNanos(System.nanoTime() - start).toSeconds());
            assertThat(node.isDegraded()).isFalse();
        }
    }
}
