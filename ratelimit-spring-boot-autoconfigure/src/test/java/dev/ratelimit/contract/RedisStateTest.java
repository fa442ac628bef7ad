package dev.ratelimit.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** What a whole application keeps in Redis, with its start-up and its background work. */
class RedisStateTest {
    @AutoClose
    private final RedisProcess redis = new RedisProcess().start();

    private List<String> callerKeys() {
        return redis.cli().keys("rl1:{????????????????}*");
    }

    @Test
    void everyKeyExpiresAndNoneShowsTheCaller() {
        try (Node node = Node.withRules("r: {limit: [1/h, 5 concurrent], ban: 1h}")
                .redis(redis.url())
                .plain()) {
            node.served(2, "r", "secret{brace}");
            assertThat(callerKeys()).hasSize(3);
            assertThat(redis.cli().keys("*")).allSatisfy(key -> {
                assertThat(key).startsWith("rl1:{").doesNotContain("secret");
                assertThat(redis.cli().run("TTL", key)).isNotEqualTo("-1");
            });
        }
    }

    @Test
    void theFirstRequestGoesToRedisAndAnEmptiedScriptCacheLosesNothing() {
        try (Node node = Node.withRules("r: {limit: 3/day}").redis(redis.url()).plain()) {
            node.served(1, "r", "k");
            redis.cli().run("SCRIPT", "FLUSH");
            assertThat(node.limiter().tryAcquire("r", "k").getQuotas().get(0).getRemaining())
                    .isOne();
            assertThat(node.count("ratelimit.sources", "source", "redis")).isEqualTo(2);
        }
    }
}
