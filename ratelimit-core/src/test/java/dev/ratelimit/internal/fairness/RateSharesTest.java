package dev.ratelimit.internal.fairness;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket.Kind;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.testing.TestClock;
import java.time.ZoneOffset;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** What a caller may have at once of a shared limit of 1,000. It runs below the engine, where a leaky bucket doesn't wait. */
@ParameterizedClass(name = "{0} over {1} microseconds")
@MethodSource("rates")
class RateSharesTest {
    private static final Member FIRST = new Member(1, 1, 0);
    private static final Member SECOND = new Member(2, 1, 0);
    private static final Member THIRD = new Member(3, 1, 0);

    private final AtomicLong nowMicros = new AtomicLong(TestClock.START.toEpochMilli() * 1000);
    private final MemoryBackend memory = new MemoryBackend(nowMicros::get, MemoryBackend.DEFAULT_CAPACITY);
    private final LimitBucket whole;
    private final long periodMicros;

    static Stream<Arguments> rates() {
        return Stream.of(Algorithm.values())
                .map(Kind::of)
                .flatMap(kind ->
                        Stream.of(Arguments.of(kind, Limit.SECOND_MICROS), Arguments.of(kind, Limit.DAY_MICROS)));
    }

    RateSharesTest(Kind kind, long periodMicros) {
        this.whole = LimitBucket.of(
                "rate", "policy", kind, new Limit(1000, 1000, periodMicros, 0), periodMicros, ZoneOffset.UTC);
        this.periodMicros = periodMicros;
    }

    private long served(int times, Member member) {
        Command call = Command.on(
                Command.Op.ACQUIRE, Caller.named("all"), List.of(whole, FairBucket.beside(whole, member)), 1);
        return Stream.generate(() -> memory.submit(call).join())
                .limit(times)
                .filter(readings -> readings.stream().allMatch(reading -> reading.fit() == Reading.Fit.NOW))
                .count();
    }

    @Test
    void callersWithinTheirSharesAreServedAtOnce() {
        assertThat(List.of(served(1, FIRST), served(400, SECOND), served(400, THIRD)))
                .containsExactly(1L, 400L, 400L);
    }

    @Test
    void manySmallCallersWithholdOnlyWhatTheyUsed() {
        assertThat(IntStream.range(10, 310)
                        .mapToLong(id -> served(1, new Member(id, 1, 0)))
                        .sum())
                .isEqualTo(300);
        assertThat(served(550, FIRST)).isEqualTo(550);
    }

    @Test
    void aFloodGetsFourFifthsOfWhatIsFreeAndSoDoesTheNext() {
        served(1, FIRST);
        assertThat(served(2000, SECOND)).isBetween(799L, 801L);
        assertThat(served(2000, THIRD)).isBetween(159L, 161L);
        assertThat(served(10, FIRST)).isEqualTo(10);
    }

    @Test
    void floodsThatComeTogetherShareTheBurstByWeight() {
        Member gold = new Member(4, 3, 0);
        long plainServed = 0;
        long goldServed = 0;
        for (int turn = 0; turn < 1000; turn++) {
            plainServed += served(1, FIRST);
            goldServed += served(1, gold);
        }
        assertThat(plainServed).isBetween(200L, 251L);
        assertThat(goldServed).isBetween(600L, 751L);
    }

    @Test
    void eachPriorityLeavesTheNextItsReserve() {
        served(1, new Member(1, 1, 2));
        Member low = new Member(2, 1, 2);
        assertThat(served(400, low)).isEqualTo(400);
        assertThat(400 + served(2000, low)).isBetween(559L, 561L);
        assertThat(served(2000, new Member(3, 1, 1))).isGreaterThanOrEqualTo(230);
        assertThat(served(150, new Member(4, 1, 0))).isEqualTo(150);
    }

    @Test
    void aFloodStarvesNeitherASteadyCallerNorLatecomersAndTheLimitIsUsed() {
        long total = 0;
        for (int part = 0; part < 3 * 50; part++) {
            assertThat(served(2, FIRST) + served(1, new Member(10 + part, 1, 0)))
                    .as("part %d", part)
                    .isEqualTo(3);
            total += 3 + served(part == 0 ? 2000 : 100, SECOND);
            nowMicros.addAndGet(periodMicros / 50);
        }
        assertThat(total).isGreaterThan(2850);
    }

    @Test
    void useWithinTheShareLeavesNoDebtForLaterPeriods() {
        for (int part = 0; part < 5 * 20; part++) {
            assertThat(served(1, FIRST)).isOne();
            if (part % 20 == 0) {
                assertThat(served(400, SECOND)).as("part %d", part).isEqualTo(400);
            }
            nowMicros.addAndGet(periodMicros / 20);
        }
    }
}
