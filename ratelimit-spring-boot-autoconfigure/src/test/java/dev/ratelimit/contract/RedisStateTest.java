package dev.ratelimit.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Quota;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import java.util.Comparator;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class RedisStateTest {
    @AutoClose
    private final RedisProcess redis = new RedisProcess().start();

    private List<String> callerKeys() {
        return redis.cli().keys("rl1:{????????????????}*");
    }

    @ParameterizedTest
    @EnumSource(names = "SLIDING_LOG", mode = EnumSource.Mode.EXCLUDE)
    void stateIsOfConstantSize(Algorithm algorithm) {
        try (Node node = Node.withRules("r: {limit: 100000/min, algorithm: " + algorithm + "}")
                .redis(redis.url())
                .plain()) {
            node.served(1, "r", "k");
            String size = redis.cli().run("STRLEN", callerKeys().get(0));
            node.served(300, "r", "k");
            assertThat(callerKeys())
                    .singleElement()
                    .matches(key -> redis.cli().run("STRLEN", key).equals(size));
        }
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

    @Test
    void aRestartWithALowerLimitAppliesAtOnce() {
        NodeBuilder builder = new NodeBuilder().redis(redis.url());
        try (Node before = builder.set("ratelimit.rules.r.limit=100/h").plain();
                Node after = builder.set("ratelimit.rules.r.limit=5/h").plain()) {
            before.served(10, "r", "k");
            assertThat(after.limiter().tryAcquire("r", "k").getQuotas().get(0))
                    .extracting(Quota::getLimit, Quota::getRemaining)
                    .containsExactly(5L, 0L);
        }
    }

    @Test
    void aDamagedKeyHarmsNoOtherCallerAndHeals() {
        try (Node node = Node.withRules("r: {limit: 3/day, algorithm: sliding-log}")
                .redis(redis.url())
                .plain()) {
            node.served(1, "r", "victim");
            String key = callerKeys().get(0);
            List<List<Object>> damages = List.of(
                    List.of("SET", key, "junk"), List.of("LPUSH", key, "x"), List.of("SET", key, "L\0\0\0\0\0\177"));
            for (List<Object> damage : damages) {
                redis.cli().run("DEL", key);
                redis.cli().run((String) damage.get(0), damage.subList(1, 3).toArray());
                assertThat(node.served(2, "r", "victim")).isEqualTo(2);
                assertThat(node.served(5, "r", damage.toString())).isEqualTo(3);
                assertThat(node.isDegraded()).isFalse();
            }
            assertThat(node.count("ratelimit.fallbacks")).isOne();
        }
    }

    @Test
    void damagedSharesAreDroppedAndTheLimitStillHolds() {
        try (Node node = Node.withRules("r: {limit: 10/day, fair-by: user}")
                .redis(redis.url())
                .plain()) {
            node.served(2, "r", "alone");
            String shares = callerKeys().stream().max(Comparator.naturalOrder()).orElseThrow();
            // The last byte of the first entry's member, which now has a rank that doesn't exist.
            redis.cli().run("SETRANGE", shares, 53, "\7");
            assertThat(node.served(20, "r", "alone")).isEqualTo(8);
            assertThat(node.count("ratelimit.fallbacks")).isZero();
        }
    }
}
