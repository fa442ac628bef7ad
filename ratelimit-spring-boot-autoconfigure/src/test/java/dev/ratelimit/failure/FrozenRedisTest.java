package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Real time is the subject. One timeout and two are far enough apart for a busy machine. */
@Tag("tools")
class FrozenRedisTest {
    private static final Duration TIMEOUT = Duration.ofSeconds(3);
    private static final String RULES = """
            early: {match: /work, key: ip, limit: [10/day, 5 concurrent], count: failures}
            late: {match: /work, key: user, limit: 10/day}
            priced: {limit: 10/day}
            """;

    @RestController
    static class Endpoint {
        static volatile Runnable midway = () -> {};

        private final RateLimiter limiter;

        Endpoint(RateLimiter limiter) {
            this.limiter = limiter;
        }

        @GetMapping("/work")
        @RateLimited(value = "priced", cost = "2", settle = "1")
        public void work() {
            midway.run();
            limiter.tryAcquire("priced", "k").settle(3);
        }
    }

    @ParameterizedTest
    @CsvSource({"lettuce,before", "lettuce,midway", "jedis,before"})
    void costsARequestOneTimeoutHoweverOftenItMeetsTheLimiter(String client, String frozen) {
        try (RedisProcess redis = new RedisProcess().start();
                Node node = Node.withRules(RULES)
                        .set(
                                "spring.data.redis.url=" + redis.url(),
                                "spring.data.redis.client-type=" + client,
                                "spring.data.redis.timeout=10m",
                                "ratelimit.timeout=" + TIMEOUT)
                        .with(Endpoint.class)
                        .web()) {
            Endpoint.midway = () -> {};
            node.get("/work");
            if (frozen.equals("before")) {
                redis.freeze();
            } else {
                Endpoint.midway = redis::freeze;
            }
            long start = System.nanoTime();
            assertThat(node.get("/work").status()).isEqualTo(200);
            assertThat(Duration.ofNanos(System.nanoTime() - start))
                    .isBetween(
                            TIMEOUT.multipliedBy(15).dividedBy(16),
                            TIMEOUT.multipliedBy(7).dividedBy(4));
            redis.thaw();
        }
    }
}
