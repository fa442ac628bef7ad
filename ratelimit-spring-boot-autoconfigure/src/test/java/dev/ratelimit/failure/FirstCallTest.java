package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import org.junit.jupiter.api.Test;

class FirstCallTest {
    @Test
    void noDecisionHasToLoadItsScript() {
        String rules = """
                plain: {limit: 5/m}
                window: {limit: 5/m, algorithm: fixed-window}
                slots: {limit: 5 concurrent}
                fair: {limit: 5/m, key: global, fair-by: user}
                """;
        try (RedisProcess redis = new RedisProcess().start();
                Node node = Node.withRules(rules)
                        .redis(redis.url())
                        .set("ratelimit.timeout=20s")
                        .plain()) {
            Waits.until("it has started up", () -> redis.cli().info("cmdstat_zadd:calls=") >= 2);
            double loads = redis.cli().info("cmdstat_eval:calls=");
            for (String rule : new String[] {"plain", "window", "slots", "fair"}) {
                try (Decision first = node.limiter().tryAcquire(rule, "k")) {
                    assertThat(first.isAllowed()).isTrue();
                }
            }
            assertThat(node.count("ratelimit.sources", "source", "redis")).isEqualTo(4);
            assertThat(redis.cli().info("cmdstat_eval:calls=")).isEqualTo(loads);
        }
    }
}
