package dev.ratelimit.contract;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Decision;
import dev.ratelimit.Quota;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.TestClock;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.core.io.ClassPathResource;

/**
 * Format 1. The file holds what the first release stored, with bytes in hex. Every later release must read it as this
 * test does, so the file is never written again: a new format gets a new file and a migration.
 */
class StoredFormatTest {
    private static final String RULES = """
            bucket: {limit: 10/day}
            fixed: {limit: 10/month, algorithm: fixed-window}
            window: {limit: 10/h, algorithm: sliding-window}
            log: {limit: 10/15m, algorithm: sliding-log}
            leaky: {limit: 1/min, algorithm: leaky-bucket, max-wait: 0s}
            slots: {limit: 10 concurrent}
            banning: {limit: 1/s, ban: 1h}
            overridden: {limit: 10/day}
            global: {limit: 100/day, scope: global}
            """;

    static class Annotated {
        @RateLimited(limit = "1/day", key = "#customer")
        public void call(String customer) {}
    }

    @AutoClose
    private final RedisProcess redis = new RedisProcess().start();

    private Node start() {
        return Node.withRules(RULES)
                .redis(redis.url())
                .clock(new TestClock())
                .with(Annotated.class)
                .set(
                        "ratelimit.namespace=format",
                        "ratelimit.region.name=eu",
                        "ratelimit.region.shares.eu=1",
                        "ratelimit.region.shares.us=1",
                        "ratelimit.region.coordinator=" + redis.url() + "/1",
                        "ratelimit.region.rebalance=100ms")
                .plain();
    }

    @Test
    void whatFormatOneStoredStillCounts() throws IOException {
        for (String line : new ClassPathResource("format-1.txt")
                .getContentAsString(StandardCharsets.UTF_8)
                .lines()
                .toList()) {
            String[] words = line.split("\t");
            Object[] arguments = Arrays.copyOfRange(words, 1, words.length, Object[].class);
            arguments[arguments.length - 1] =
                    new String(HexFormat.of().parseHex(words[words.length - 1]), StandardCharsets.ISO_8859_1);
            redis.cli().run(words[0], arguments);
        }
        try (Node node = start()) {
            Function<String, Decision> peek = rule -> node.limiter().tryAcquire(rule, "customer", 0);
            assertThat(Stream.of("bucket", "fixed", "window", "log")
                            .map(rule -> peek.apply(rule).getQuotas().get(0).getRemaining()))
                    .containsOnly(7L);
            assertThat(peek.apply("slots").getQuotas().get(0).getRemaining()).isEqualTo(6);
            assertThat(peek.apply("leaky").getRetryAfter()).contains(Duration.ofMinutes(1));
            assertThat(peek.apply("banning").getRetryAfter()).contains(Duration.ofHours(1));
            assertThat(peek.apply("overridden").getQuotas().get(0).getLimit()).isEqualTo(77);
            assertThat(peek.apply("global").getQuotas().get(0))
                    .extracting(Quota::getLimit, Quota::getRemaining)
                    .containsExactly(98L, 48L);
            assertThatThrownBy(() -> node.bean(Annotated.class).call("customer"))
                    .isInstanceOf(RateLimitExceededException.class);
        }
    }
}
