package dev.ratelimit.local;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.LimitResolver;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class RememberedRefusalsTest {
    private final TestClock clock = new TestClock();
    private final AtomicReference<@Nullable String> upgrade = new AtomicReference<>();

    @AutoClose
    private final Node node = StoreKind.REDIS
            .withRules("{slow: {limit: 10/h}, quick: {limit: 4/s burst 1}, slots: {limit: 1 concurrent}}")
            .clock(clock)
            .bean("resolver", LimitResolver.class, request -> upgrade.get())
            .plain();

    private double askedRedis() {
        return node.count("ratelimit.sources", "source", "redis");
    }

    @Test
    void aFloodIsRefusedLocallyWithTrueQuotasForOneSecond() {
        node.served(11, "slow", "k");
        clock.advanceMillis(999);
        assertThat(node.served(1000, "slow", "k")).isZero();
        Decision remembered = node.limiter().tryAcquire("slow", "k");
        assertThat(remembered.getRetryAfter()).contains(Duration.ofMinutes(6).minusMillis(999));
        assertThat(remembered.getQuotas().get(0).getResetAt()).isEqualTo(TestClock.START.plusSeconds(3600));
        assertThat(askedRedis()).isEqualTo(11);
        clock.advanceMillis(1);
        node.served(5, "slow", "k");
        assertThat(askedRedis()).isEqualTo(12);
    }

    @Test
    void aRefusalEndsAtItsRetryTime() {
        node.served(2, "quick", "k");
        clock.advanceMillis(250);
        assertThat(node.served(2, "quick", "k")).isOne();
    }

    @Test
    void aCheaperRequestAnUpgradeOrARefundIsNotRefused() {
        Decision first = node.limiter().tryAcquire("slow", "k", 9);
        assertThat(node.limiter().tryAcquire("slow", "k", 2).isAllowed()).isFalse();
        assertThat(node.served(2, "slow", "k")).isOne();
        first.settle(8);
        assertThat(node.served(2, "slow", "k")).isOne();
        upgrade.set("11/h");
        assertThat(node.served(2, "slow", "k")).isOne();
    }

    @Test
    void aFreedSlotIsFoundAtOnce() {
        try (Decision running = node.limiter().tryAcquire("slots", "k")) {
            assertThat(List.of(running.isAllowed(), node.served(1, "slots", "k") == 1))
                    .containsExactly(true, false);
        }
        assertThat(node.served(1, "slots", "k")).isOne();
    }
}
