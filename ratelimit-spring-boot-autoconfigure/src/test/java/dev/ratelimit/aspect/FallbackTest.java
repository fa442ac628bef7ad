package dev.ratelimit.aspect;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class FallbackTest {

    static class Quotes {
        @RateLimited(limit = "1/day", fallback = "cached")
        public String quote(String symbol) {
            return "fresh " + symbol;
        }

        private String cached(String symbol) {
            return "the overload without the decision";
        }

        private String cached(String symbol, Decision refusal) {
            return "cached " + symbol + " " + refusal.getReason();
        }

        @RateLimited(value = "closed", fallback = "zero")
        @RateLimited(limit = "1/day")
        public int price() {
            return 1;
        }

        @RateLimited(value = "closed", fallback = "zero")
        public int otherPrice() {
            return 1;
        }

        int zero() {
            return 0;
        }

        @RateLimited(limit = "1/200ms", maxWait = "${wait:1m}")
        public long patient() {
            return System.nanoTime();
        }
    }

    @Test
    void itRunsInPlaceOfACallThatItsOwnRuleRefusedAlsoInAnOutage() {
        try (RedisProcess redis = new RedisProcess().start();
                Node node = Node.withRules("closed: {limit: 9/day, on-failure: closed}")
                        .redis(redis.url())
                        .with(Quotes.class)
                        .plain()) {
            Quotes quotes = node.bean(Quotes.class);
            assertThat(List.of(quotes.quote("A"), quotes.quote("B"))).containsExactly("fresh A", "cached B LIMIT");
            assertThat(quotes.price()).isOne();
            assertThatThrownBy(quotes::price).isInstanceOf(RateLimitExceededException.class);

            long start = System.nanoTime();
            quotes.patient();
            assertThat(quotes.patient() - start).isGreaterThanOrEqualTo(TimeUnit.MILLISECONDS.toNanos(199));

            redis.kill();
            assertThat(quotes.otherPrice()).isZero();
        }
    }

    static class WrongName {
        @RateLimited(limit = "1/s", fallback = "missing")
        public void call(int count) {}
    }

    static class WrongResult {
        @RateLimited(limit = "1/s", fallback = "other")
        public String call() {
            return "";
        }

        int other() {
            return 0;
        }
    }

    static class WrongWait {
        @RateLimited(limit = "1/s", maxWait = "2")
        public void call() {}
    }

    @Test
    void aMistakeStopsStartUpWithTheFix() {
        Map.of(
                        WrongName.class,
                        "Declare missing(int), optionally with a last Decision",
                        WrongResult.class,
                        "returning String",
                        WrongWait.class,
                        "maxWait: '2' is not a duration")
                .forEach((bean, message) -> assertThatThrownBy(
                                () -> new NodeBuilder().with(bean).plain())
                        .hasStackTraceContaining(message));
    }
}
