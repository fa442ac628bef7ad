package dev.ratelimit.internal.fairness;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket.Kind;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.testing.TestClock;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Customers with large requests beside floods of smaller ones, under a shared limit of 5,000 a minute. A bucket's burst is 1,000. */
class UnequalCostsTest {
    private static final int STEPS_PER_SECOND = 10;
    private static final int SECONDS = 1800;
    private static final double RATE = 5000.0 / 60;

    private final AtomicLong nowMicros = new AtomicLong(TestClock.START.toEpochMilli() * 1000);
    private final MemoryBackend memory = new MemoryBackend(nowMicros::get, MemoryBackend.DEFAULT_CAPACITY);

    private static LimitBucket limitOf(Kind kind) {
        Limit limit = new Limit(5000, kind == Kind.TOKEN_BUCKET ? 1000 : 5000, 60 * Limit.SECOND_MICROS, 0);
        return LimitBucket.of("rate", "policy", kind, limit, 0, ZoneOffset.UTC);
    }

    private boolean isServed(LimitBucket whole, Member member, long cost) {
        Command call = Command.on(
                Command.Op.ACQUIRE, Caller.named("all"), List.of(whole, FairBucket.beside(whole, member)), cost);
        return memory.submit(call).join().stream().allMatch(reading -> reading.fit() == Reading.Fit.NOW);
    }

    /** Each quiet customer asks for half of their share or less. Room is made once they were refused, for which a window may need two periods. */
    @ParameterizedTest(name = "{0}: {1} floods of cost {2} and rank {3}, {4} quiet of cost {5} every {6} s")
    @CsvSource(delimiter = '|', textBlock = """
            # algorithm    | floods | cost | rank | quiet | cost | seconds between
            TOKEN_BUCKET   | 1      | 60   | 0    | 1     | 400  | 20
            TOKEN_BUCKET   | 1      | 1    | 0    | 1     | 400  | 20
            TOKEN_BUCKET   | 1      | 60   | 0    | 1     | 750  | 41
            TOKEN_BUCKET   | 1      | 60   | 0    | 2     | 300  | 31
            TOKEN_BUCKET   | 3      | 60   | 0    | 3     | 200  | 37
            TOKEN_BUCKET   | 30     | 60   | 0    | 1     | 400  | 300
            TOKEN_BUCKET   | 1      | 60   | 1    | 1     | 400  | 20
            FIXED_WINDOW   | 1      | 60   | 0    | 1     | 400  | 19
            FIXED_WINDOW   | 3      | 1    | 0    | 1     | 600  | 61
            SLIDING_WINDOW | 1      | 60   | 0    | 1     | 400  | 19
            SLIDING_WINDOW | 3      | 60   | 0    | 1     | 600  | 61
            SLIDING_LOG    | 1      | 60   | 0    | 1     | 400  | 19
            """)
    void aQuietCustomersLargeRequestsAreServedBesideAFlood(
            Kind kind, int floods, long floodCost, int floodRank, int quiet, long cost, int secondsBetween) {
        LimitBucket whole = limitOf(kind);
        Random random = new Random(Integer.getInteger("seed", 1));
        int[] firstRefusal = new int[quiet];
        int graceSteps = kind == Kind.TOKEN_BUCKET ? 0 : 2 * 60 * STEPS_PER_SECOND;
        long units = 0;
        for (int step = 0; step < SECONDS * STEPS_PER_SECOND; step++) {
            nowMicros.addAndGet(Limit.SECOND_MICROS / STEPS_PER_SECOND);
            // All floods together ask for 180 units a second, or each for a request a second if that is more.
            double calls = Math.max(180.0 / (double) floodCost, floods) / STEPS_PER_SECOND;
            for (double at = random.nextExponential(); at < calls; at += random.nextExponential()) {
                units += isServed(whole, new Member(100 + random.nextInt(floods), 1, floodRank), floodCost)
                        ? floodCost
                        : 0;
            }
            for (int who = 0; who < quiet; who++) {
                int between = (secondsBetween + who) * STEPS_PER_SECOND;
                if (step % between == between - 1) {
                    boolean served = isServed(whole, new Member(1 + who, 1, 0), cost);
                    if (!served) {
                        firstRefusal[who] = firstRefusal[who] == 0 ? step : firstRefusal[who];
                        assertThat(step)
                                .as("a refusal of customer %d", who)
                                .isLessThanOrEqualTo(firstRefusal[who] + graceSteps);
                    }
                    units += served ? cost : 0;
                }
            }
        }

        assertThat(units / (RATE * SECONDS))
                .as("use of the limit")
                .isGreaterThan(kind == Kind.TOKEN_BUCKET ? 0.97 : 0.8);
    }

    @Test
    void aFloodsOwnCostLeavesTheSpareUnitsOfASmallLimit() {
        LimitBucket whole = LimitBucket.of(
                "rate", "policy", Kind.TOKEN_BUCKET, new Limit(46, 46, Limit.SECOND_MICROS, 0), 0, ZoneOffset.UTC);
        Member quiet = new Member(1, 1, 0);
        assertThat(isServed(whole, quiet, 4)).isTrue();
        for (int step = 1; step <= 6000; step++) {
            nowMicros.addAndGet(Limit.SECOND_MICROS / 100);
            isServed(whole, new Member(2 + step % 2, 1, 0), 4);
            if (step % 203 == 0) {
                assertThat(isServed(whole, quiet, 4)).as("step %d", step).isTrue();
            }
        }
    }

    @Test
    void roomIsKeptOnlyWhileItsCustomerGoesOnAsking() {
        LimitBucket whole = limitOf(Kind.TOKEN_BUCKET);
        Member busy = new Member(1, 1, 0);
        isServed(whole, busy, 900);
        assertThat(isServed(whole, new Member(2, 1, 0), 700)).isFalse();

        nowMicros.addAndGet(300 * Limit.SECOND_MICROS);
        assertThat(Stream.generate(() -> isServed(whole, busy, 1))
                        .takeWhile(served -> served)
                        .count())
                .isBetween(200L, 300L);

        nowMicros.addAndGet(600 * Limit.SECOND_MICROS);
        assertThat(Stream.generate(() -> isServed(whole, busy, 1))
                        .takeWhile(served -> served)
                        .count())
                .isBetween(799L, 801L);
    }
}
