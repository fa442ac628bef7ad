package dev.ratelimit.internal.redis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Quota;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.testing.DirectLimiter;
import dev.ratelimit.testing.DirectRedis;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.TestRules;
import java.time.ZoneOffset;
import java.util.Comparator;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class BucketKeysTest {
    private final RedisProcess redis = new RedisProcess().start();
    private final RedisBackend backend = DirectRedis.connect(redis.url(), null);

    @AfterEach
    void stop() {
        backend.close();
        redis.close();
    }

    private DirectLimiter limiter(String rules) {
        return new DirectLimiter(TestRules.read(rules, "test", ZoneOffset.UTC), backend, Verdict.Source.REDIS);
    }

    private List<String> callerKeys() {
        return redis.cli().keys("rl1:{????????????????}*");
    }

    @ParameterizedTest
    @EnumSource(names = "SLIDING_LOG", mode = EnumSource.Mode.EXCLUDE)
    void stateIsOfConstantSize(Algorithm algorithm) {
        try (DirectLimiter limiter = limiter("r: {limit: 100000/min, algorithm: " + Text.spell(algorithm) + "}")) {
            limiter.served(1, "r", "k");
            String size = redis.cli().run("STRLEN", callerKeys().get(0));
            limiter.served(300, "r", "k");
            assertThat(callerKeys())
                    .singleElement()
                    .matches(key -> redis.cli().run("STRLEN", key).equals(size));
        }
    }

    @Test
    void aRestartWithALowerLimitAppliesAtOnce() {

        try (DirectLimiter before = limiter("r: {limit: 100/h}");
                DirectLimiter after = limiter("r: {limit: 5/h}")) {
            before.served(10, "r", "k");
            assertThat(after.tryAcquire("r", "k", 1).getQuotas().get(0))
                    .extracting(Quota::getLimit, Quota::getRemaining)
                    .containsExactly(5L, 0L);
        }
    }

    @Test
    void aDamagedKeyHarmsNoOtherCallerAndHeals() {
        try (DirectLimiter limiter = limiter("r: {limit: 3/day, algorithm: sliding-log}")) {
            limiter.served(1, "r", "victim");
            String key = callerKeys().get(0);
            List<List<Object>> damages = List.of(
                    List.of("SET", key, "junk"), List.of("LPUSH", key, "x"), List.of("SET", key, "L\0\0\0\0\0\177"));
            for (List<Object> damage : damages) {
                redis.cli().run("DEL", key);
                redis.cli().run((String) damage.get(0), damage.subList(1, 3).toArray());
                assertThat(limiter.served(2, "r", "victim")).isEqualTo(2);
                assertThat(limiter.served(5, "r", damage.toString())).isEqualTo(3);
                assertThat(backend.isDegraded()).isFalse();
            }
            assertThat(limiter.fallbacks()).isZero();
        }
    }

    @Test
    void damagedSharesAreDroppedAndTheLimitStillHolds() {
        try (DirectLimiter limiter = limiter("r: {limit: 10/day, fair-by: user}")) {
            limiter.served(2, "r", "alone");
            String shares = callerKeys().stream().max(Comparator.naturalOrder()).orElseThrow();
            // The last byte of the first entry's member, which now has a rank that doesn't exist.
            redis.cli().run("SETRANGE", shares, 53, "\7");
            assertThat(limiter.served(20, "r", "alone")).isEqualTo(8);
            assertThat(limiter.fallbacks()).isZero();
        }
    }
}
