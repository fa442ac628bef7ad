package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.TestClock;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What {@code on-failure: local} serves. */
class LocalFallbackTest {
    private final TestClock clock = new TestClock();

    @AutoClose
    private final RedisProcess redis = new RedisProcess().start();

    private Node start(String rules, int nodes) {
        return Node.withRules(rules)
                .redis(redis.url())
                .clock(clock)
                .set("ratelimit.instances=" + nodes)
                .plain();
    }

    @ParameterizedTest
    @EnumSource(names = "LEAKY_BUCKET", mode = EnumSource.Mode.EXCLUDE)
    void anOutageGivesThisNodesPartOfWhatWasLeft(Algorithm algorithm) {
        String rule = "r: {limit: 100/day, algorithm: " + algorithm + "}";
        try (Node alone = start(rule, 1);
                Node oneOfFour = start(rule, 4)) {
            alone.served(99, "r", "k");
            alone.limiter().tryAcquire("r", "refunded", 90).settle(40);
            oneOfFour.served(60, "r", "k");
            redis.kill();
            assertThat(List.of(
                            alone.served(200, "r", "k"),
                            alone.served(200, "r", "refunded"),
                            oneOfFour.served(200, "r", "k"),
                            oneOfFour.served(200, "r", "new")))
                    .containsExactly(1L, 60L, 10L, 25L);
        }
    }

    @Test
    void whatWasSpentWearsOffAsItWouldInRedis() {
        try (Node node =
                start("{r: {limit: 60/min}, leaky: {limit: 1/min, algorithm: leaky-bucket, max-wait: 0s}}", 1)) {
            node.served(60, "r", "k");
            node.served(1, "leaky", "k");
            clock.advanceMillis(20_000);
            redis.kill();
            assertThat(node.served(100, "r", "k")).isEqualTo(20);
            assertThat(node.limiter().tryAcquire("leaky", "k").getRetryAfter()).contains(Duration.ofSeconds(40));
        }
    }

    @Test
    void aFloodOfNewCallersDoesNotMakeTheNodeForgetAHeavyOne() {
        try (Node node = start("r: {limit: 100/day}", 1)) {
            node.served(99, "r", "k");
            for (int block = 0; block < 4; block++) {
                IntStream.range(block * 50_000, (block + 1) * 50_000)
                        .mapToObj(i ->
                                node.limiter().attempt("r").key("flood" + i).acquireAsync())
                        .toList()
                        .forEach(CompletableFuture::join);
            }
            redis.kill();
            assertThat(node.served(100, "r", "k")).isOne();
        }
    }

    @ParameterizedTest
    @EnumSource(names = "LEAKY_BUCKET", mode = EnumSource.Mode.EXCLUDE)
    void aCostAboveThisNodesPartIsServedAtItsAverageRate(Algorithm algorithm) {
        try (Node node =
                start("{r: {limit: 1000/min, algorithm: " + algorithm + "}, banning: {limit: 1000/min, ban: 1h}}", 4)) {
            redis.kill();
            assertThat(node.limiter().tryAcquire("banning", "k", 300).isAllowed())
                    .isTrue();
            long units = 0;
            for (int second = 0; second < 3600; second++) {
                units += node.limiter().tryAcquire("r", "k", 300).isAllowed() ? 300 : 0;
                clock.advanceMillis(1000);
            }
            assertThat(units).isBetween(14_700L, 15_300L);
        }
    }
}
