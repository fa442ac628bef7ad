package dev.ratelimit.contract;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Decision;
import dev.ratelimit.LimitResolver;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.time.Instant;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** What {@link StoreContract} can't show without an application: the API's checks, a resolver's bean and the zone's setting. */
@ParameterizedClass
@EnumSource(StoreKind.class)
class StoreWiringTest {
    private final TestClock clock = new TestClock();
    private final AtomicReference<@Nullable String> resolved = new AtomicReference<>();

    @AutoClose
    private final Node node;

    StoreWiringTest(StoreKind store) {
        this.node = store.withRules("r: {limit: 1/s}\ndaily: {limit: 1/day, algorithm: fixed-window}")
                .clock(clock)
                .set("ratelimit.remember-refusals=false", "ratelimit.zone=Europe/Berlin")
                .bean("resolver", LimitResolver.class, request -> resolved.get())
                .plain();
    }

    private Decision ask(long cost) {
        return node.limiter().tryAcquire("r", "caller", cost);
    }

    @Test
    void fixedWindowsFollowTheApplicationsZoneAndClock() {
        clock.set(Instant.parse("2030-03-31T10:00:00Z"));
        assertThat(node.limiter()
                        .tryAcquire("daily", "caller")
                        .getQuotas()
                        .get(0)
                        .getResetAt())
                .isEqualTo(Instant.parse("2030-03-31T22:00:00Z"));
    }

    @Test
    void aResolversLimitAppliesToExistingCallers() {
        assertThat(node.served(2, "r", "caller")).isOne();
        resolved.set("5/s");
        assertThat(node.served(9, "r", "caller")).isEqualTo(4);
    }

    @Test
    void badArgumentsAreNamed() {
        assertThatThrownBy(() -> ask(-1))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContaining("negative");
        assertThatThrownBy(() -> ask(1).settle(-1)).hasMessageContaining("negative");
        assertThatThrownBy(() -> node.limiter().tryAcquire("other", "k"))
                .hasMessageContainingAll("'other'", "[r, daily]");
        resolved.set("lots");
        assertThat(ask(1).getQuotas().get(0).getLimit())
                .as("a resolver's bad text leaves the rule's limit")
                .isOne();
    }
}
