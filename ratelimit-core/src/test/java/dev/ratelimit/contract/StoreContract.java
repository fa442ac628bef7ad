package dev.ratelimit.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.Quota;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import dev.ratelimit.testing.DirectLimiter;
import dev.ratelimit.testing.DirectStore;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.TestRules;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicReference;
import org.assertj.core.groups.Tuple;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * What every store must do, seen through the engine's decisions. A store's module runs this in a subclass, and does the
 * same with the other contracts of this package.
 */
public abstract class StoreContract {
    private final TestClock clock = new TestClock();
    private final String namespace = UUID.randomUUID().toString();
    private final List<DirectLimiter> limiters = new ArrayList<>();
    private final AtomicReference<@Nullable String> resolved = new AtomicReference<>();
    private final Verdict.Source source;
    private final Backend backend;

    protected StoreContract(DirectStore store) {
        this.source = store.source();
        this.backend = store.opener().apply(MicroClock.of(clock));
    }

    @AfterEach
    void stop() {
        limiters.forEach(DirectLimiter::close);
        DirectStore.close(backend);
        assertThat(limiters).as("The store itself made every decision").allMatch(limiter -> limiter.fallbacks() == 0);
    }

    private void rule(String settings) {
        rule(settings, ZoneOffset.UTC);
    }

    private void rule(String settings, ZoneId zone) {
        Rulebook rules = TestRules.read("r: {" + settings + "}", namespace, zone);
        limiters.add(0, new DirectLimiter(rules, backend, source, MicroClock.of(clock), request -> resolved.get()));
    }

    private void rule(Algorithm algorithm, String limit) {
        rule("limit: '" + limit + "', algorithm: " + Text.spell(algorithm)
                + (algorithm == Algorithm.LEAKY_BUCKET ? ", max-wait: 0s" : ""));
    }

    private Decision ask(long cost) {
        return limiters.get(0).tryAcquire("r", "caller", cost);
    }

    private long served(int times) {
        return limiters.get(0).served(times, "r", "caller");
    }

    private long remaining() {
        return ask(0).getQuotas().get(0).getRemaining();
    }

    @Test
    void aFastRefillWithABurstOfOneStillLimits() {
        rule("limit: 3/s burst 1");
        assertThat(served(3)).isOne();
        assertThat(ask(1).getRetryAfter()).contains(Duration.of(333_334, ChronoUnit.MICROS));
    }

    @ParameterizedTest
    @EnumSource
    void zeroRefusesEverythingAtAnyCost(Algorithm algorithm) {
        rule(algorithm, "0/min");
        assertThat(List.of(ask(0), ask(1)))
                .allMatch(decision ->
                        !decision.isAllowed() && decision.getRetryAfter().isEmpty());
    }

    @Test
    void aLongIdleSpellDoesNotOverflow() {
        rule("limit: 1000000/s");
        ask(1);
        clock.advance(Duration.ofHours(12));
        assertThat(ask(1).getQuotas().get(0).getRemaining()).isEqualTo(999_999);
    }

    @ParameterizedTest
    @EnumSource
    void aClockThatStepsBackMintsNothing(Algorithm algorithm) {
        rule(algorithm, "4/min");
        served(4);
        clock.advanceMillis(-10_000);
        assertThat(served(1)).isZero();
        clock.advanceMillis(10_000);
        assertThat(served(4)).isZero();
    }

    @Test
    void logEntriesOfOneInstantAllCount() {
        rule(Algorithm.SLIDING_LOG, "5/min");
        assertThat(served(20)).isEqualTo(5);
    }

    @ParameterizedTest
    @EnumSource
    void aCostThatNeverFitsGetsNoRetryTimeAndCostsNothing(Algorithm algorithm) {
        rule(algorithm, "3/min");
        assertThat(List.of(ask(4), ask(Long.MAX_VALUE)))
                .allMatch(decision ->
                        !decision.isAllowed() && decision.getRetryAfter().isEmpty());
        assertThat(ask(3).isAllowed()).isTrue();
    }

    @ParameterizedTest
    @CsvSource({
        "FIXED_WINDOW,100,100",
        "SLIDING_LOG,100,0",
        "SLIDING_WINDOW,100,0",
        "TOKEN_BUCKET,100,1",
        "LEAKY_BUCKET,1,1"
    })
    void aBurstOnEachSideOfAMinute(Algorithm algorithm, int before, int after) {
        rule(algorithm, "100/min");
        clock.advanceMillis(59_000);
        assertThat(served(100)).isEqualTo(before);
        clock.advanceMillis(1_000);
        assertThat(served(100)).isEqualTo(after);
    }

    @Test
    void aSlidingWindowWeighsTheWindowBefore() {
        rule(Algorithm.SLIDING_WINDOW, "100/min");
        served(100);
        clock.advanceMillis(75_000);
        assertThat(served(100)).isEqualTo(25);
    }

    @Test
    void aLimitThatRefusesSparesTheOthers() {
        rule("limit: [2/s, 5/day]");
        assertThat(served(10)).isEqualTo(2);
        assertThat(ask(1).getQuotas())
                .extracting(Quota::getPolicy, Quota::getRemaining, Quota::isViolated)
                .containsExactly(Tuple.tuple("r-1s", 0L, true), Tuple.tuple("r-1d", 3L, false));
    }

    @ParameterizedTest
    @EnumSource(names = "LEAKY_BUCKET", mode = EnumSource.Mode.EXCLUDE)
    void anEditedLimitAppliesToExistingCallers(Algorithm algorithm) {
        rule(algorithm, "100/min");
        served(10);
        resolved.set("5/min");
        assertThat(ask(1).getQuotas().get(0))
                .extracting(Quota::getLimit, Quota::getRemaining)
                .containsExactly(5L, 0L);
        resolved.set("200/min");
        assertThat(remaining()).isEqualTo(190);
    }

    @Test
    void theAlgorithmCanChangeOverLiveState() {
        for (Algorithm algorithm : Algorithm.values()) {
            rule("limit: 1/min, algorithm: " + Text.spell(algorithm));
            assertThat(served(2)).isOne();
            assertThat(limiters.get(0).fallbacks()).isZero();
        }
    }

    @ParameterizedTest
    @EnumSource(names = "LEAKY_BUCKET", mode = EnumSource.Mode.EXCLUDE)
    void settlingGivesBackOrRunsIntoDebt(Algorithm algorithm) {
        rule(algorithm, "100/min");
        Decision decision = ask(50);
        decision.settle(20);
        decision.settle(20);
        assertThat(remaining()).isEqualTo(80);
        ask(10).settle(500);
        assertThat(served(1)).isZero();
    }

    @Test
    void aBucketRepaysItsDebtBeforeServingAgain() {
        rule("limit: 60/min");
        ask(1).settle(120);
        assertThat(ask(1).getRetryAfter()).contains(Duration.ofSeconds(61));
    }

    @ParameterizedTest
    @EnumSource(names = "LEAKY_BUCKET", mode = EnumSource.Mode.EXCLUDE)
    void aLateRefundLandsNowhere(Algorithm algorithm) {
        rule(algorithm, "10/min");
        Decision early = ask(10);
        clock.advance(Duration.ofMinutes(2));
        ask(4);
        early.settle(0);
        assertThat(remaining()).isEqualTo(6);
    }

    @ParameterizedTest
    @CsvSource({
        "1/day, 2030-03-31T10:00:00Z, 2030-03-31T22:00:00Z",
        "1/day, 2030-10-26T22:00:00Z, 2030-10-27T23:00:00Z",
        "1/week, 2030-01-09T10:00:00Z, 2030-01-13T23:00:00Z",
        "1/month, 2032-02-10T10:00:00Z, 2032-02-29T23:00:00Z",
        "1/month, 2030-02-28T23:00:00Z, 2030-03-31T22:00:00Z"
    })
    void fixedWindowsFollowTheZonesCalendar(String limit, Instant now, Instant end) {
        rule("algorithm: fixed-window, limit: " + limit, ZoneId.of("Europe/Berlin"));
        clock.set(now);
        assertThat(ask(1).getQuotas().get(0).getResetAt()).isEqualTo(end);
        clock.set(end.minusMillis(1));
        assertThat(served(1)).isZero();
        clock.set(end);
        assertThat(served(2)).isOne();
    }

    @Test
    void aSlotIsFreedOnce() {
        rule("limit: 2 concurrent");
        Decision first = ask(1);
        Decision second = ask(1);
        assertThat(served(1)).isZero();
        first.close();
        first.close();
        assertThat(served(3)).isOne();
        second.close();
    }

    @Test
    void aSlotLapsesUnlessItsNodeRenewsIt() {
        rule("limit: 1 concurrent");

        try (Decision running = ask(1)) {
            for (int i = 0; i < 5; i++) {
                clock.advanceMillis(10_000);
                limiters.get(0).renewSlots();
                assertThat(served(1)).isZero();
            }
            clock.advanceMillis(15_000);
            assertThat(List.of(running.isAllowed(), ask(1).isAllowed())).containsOnly(true);
        }
    }

    @Test
    void aBanOutlastsTheLimitAndAttemptsDoNotExtendIt() {
        rule("limit: 1/s, ban: 1m");
        served(1);
        assertThat(ask(1).getRetryAfter()).contains(Duration.ofMinutes(1));
        clock.advanceMillis(59_000);
        assertThat(ask(1).getRetryAfter()).contains(Duration.ofSeconds(1));
        clock.advanceMillis(1_000);
        assertThat(served(1)).isOne();
    }

    @ParameterizedTest
    @EnumSource(names = "LEAKY_BUCKET", mode = EnumSource.Mode.EXCLUDE)
    void parallelCallersGetExactlyTheLimit(Algorithm algorithm) {
        rule(algorithm, "300/day");
        assertThat(Parallel.count(32, 1000, i -> ask(1).isAllowed())).isEqualTo(300);
    }
}
