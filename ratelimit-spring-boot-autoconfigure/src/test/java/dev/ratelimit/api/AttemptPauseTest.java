package dev.ratelimit.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.ratelimit.Attempt;
import dev.ratelimit.Decision;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class AttemptPauseTest {
    private static final String RULES = """
            partner: {limit: [2/365d, 1 concurrent]}
            other: {limit: 2/365d}
            """;

    private final TestClock clock = new TestClock();

    private static Attempt outgoing(Node node, String rule) {
        return node.limiter().attempt(rule).key("outgoing");
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void aPauseHoldsBackEveryNodeAndCostsNothing(StoreKind store) {
        NodeBuilder builder = store.withRules(RULES).clock(clock);
        try (Node one = builder.plain();
                Node two = builder.plain()) {
            outgoing(one, "partner").pause(Duration.ofSeconds(30));
            outgoing(one, "partner").pause(Duration.ofSeconds(5));
            clock.advance(Duration.ofSeconds(10));

            Attempt held = outgoing(two, "partner");
            for (Decision decision : List.of(
                    held.peek(),
                    held.acquire(),
                    held.reserve(),
                    held.acquireAsync().join())) {
                assertThat(decision.isAllowed()).isFalse();
                assertThat(decision.getRetryAfter()).contains(Duration.ofSeconds(20));
            }
            assertThat(outgoing(two, "other").acquire().isAllowed()).isTrue();

            clock.advance(Duration.ofSeconds(20));
            for (int i = 0; i < 2; i++) {
                try (Decision decision = held.acquire()) {
                    assertThat(decision.isAllowed()).isTrue();
                }
            }
        }
    }

    @Test
    void aNodeThatHasPausedARuleHoldsBackEveryKey() {
        NodeBuilder builder = StoreKind.REDIS.withRules(RULES).clock(clock);
        try (Node one = builder.plain();
                Node two = builder.plain()) {
            two.limiter().attempt("other").pause(Duration.ZERO);
            assertThat(two.served(1, "other", "ann")).isOne();

            one.limiter().attempt("other").pause(Duration.ofDays(1));

            assertThat(one.served(1, "other", "ann")).isZero();
            assertThat(two.limiter().attempt("other").acquire().getRetryAfter()).contains(Duration.ofMinutes(10));
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> outgoing(one, "other").pause(Duration.ofSeconds(-1)));
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> outgoing(one, "unknown").pause(Duration.ofSeconds(1)));
        }
    }
}
