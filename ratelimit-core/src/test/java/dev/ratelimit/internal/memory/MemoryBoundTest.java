package dev.ratelimit.internal.memory;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.BanBucket;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.time.MicroClock;
import dev.ratelimit.testing.Backends;
import dev.ratelimit.testing.TestClock;
import java.time.ZoneOffset;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MemoryBoundTest {
    @Test
    void aNewOffenderIsLimitedThoughRegularCallersFillTheStore() {
        MemoryBackend memory = new MemoryBackend(() -> 0, 1_000);
        List<Bucket> buckets = List.of(Backends.bucket(Bucket.Kind.TOKEN_BUCKET, 5, 5, Limit.DAY_MICROS, 0));
        Function<String, Reading.Fit> call =
                caller -> memory.submit(Command.on(Command.Op.ACQUIRE, Caller.named(caller), buckets, 1))
                        .join()
                        .get(0)
                        .fit();
        IntStream.range(0, 2_000).forEach(i -> call.apply("regular" + i % 1_000));

        assertThat(IntStream.range(0, 100).filter(i -> call.apply("offender") == Reading.Fit.NOW))
                .hasSize(5);
    }

    @Test
    void aBanOutlastsAnyFloodOfCounts() {
        MemoryBackend memory = new MemoryBackend(MicroClock.of(new TestClock()), 100);
        List<Bucket> buckets = List.of(
                Backends.bucket(Bucket.Kind.TOKEN_BUCKET, 3, 3, Limit.DAY_MICROS, 0),
                new BanBucket("ban", Limit.DAY_MICROS));
        Function<String, Reading> ban =
                caller -> memory.submit(Command.on(Command.Op.ACQUIRE, Caller.named(caller), buckets, 1))
                        .join()
                        .get(1);
        IntStream.range(0, 4).forEach(i -> ban.apply("offender"));
        IntStream.range(0, 30_000).forEach(i -> ban.apply("caller" + i / 3));
        assertThat(ban.apply("offender").fit()).isEqualTo(Reading.Fit.LATER);
    }

    @Test
    void staysAtItsCapAndKeepsAnActiveOffender() {
        MemoryBackend memory = new MemoryBackend(MicroClock.of(new TestClock()), 1_000);
        List<Bucket> buckets = List.of(Backends.bucket(Bucket.Kind.TOKEN_BUCKET, 2, 2, Limit.DAY_MICROS, 0));
        int served = 0;
        for (int i = 0; i < 10_000; i++) {
            memory.submit(Command.on(Command.Op.ACQUIRE, Caller.named("caller" + i), buckets, 1));
            if (i % 20 == 0
                    && memory.submit(Command.on(Command.Op.ACQUIRE, Caller.named("offender"), buckets, 1))
                                    .join()
                                    .get(0)
                                    .fit()
                            == Reading.Fit.NOW) {
                served++;
            }
        }
        assertThat(memory.size()).isEqualTo(1_000);
        assertThat(served).isEqualTo(2);
    }

    @Test
    void aFloodUnderOneLimitDropsNoCountOfAnother() {
        MemoryBackend memory = new MemoryBackend(MicroClock.of(new TestClock()), 1_000);
        Limit once = new Limit(1, 1, Limit.DAY_MICROS, 0);
        BiFunction<String, String, Reading.Fit> call = (limit, caller) -> memory.submit(Command.on(
                        Command.Op.ACQUIRE,
                        Caller.named(caller),
                        List.of(LimitBucket.of(limit, limit, Bucket.Kind.TOKEN_BUCKET, once, 0, ZoneOffset.UTC)),
                        1))
                .join()
                .get(0)
                .fit();
        IntStream.range(0, 150).forEach(i -> call.apply("quiet", "early" + i));

        // Each made-up key comes three times, and so is used more than any of the others.
        IntStream.range(0, 60_000).forEach(i -> call.apply("flooded", "made-up" + i / 3));
        IntStream.range(0, 150).forEach(i -> call.apply("quiet", "late" + i));
        IntStream.range(60_000, 90_000).forEach(i -> call.apply("flooded", "made-up" + i / 3));

        assertThat(IntStream.range(0, 150)
                        .boxed()
                        .flatMap(i -> Stream.of("early" + i, "late" + i))
                        .map(caller -> call.apply("quiet", caller)))
                .containsOnly(Reading.Fit.LATER);
        assertThat(memory.size()).isEqualTo(1_000);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 3, 4, 8})
    void spentCallersOutlastAFloodThatFillsSeveralLimitsAlike(int limits) {
        MemoryBackend memory = new MemoryBackend(MicroClock.of(new TestClock()), 1_000 * limits);
        Limit five = new Limit(5, 5, Limit.DAY_MICROS, 0);
        List<Bucket> buckets = IntStream.range(0, limits)
                .<Bucket>mapToObj(i ->
                        LimitBucket.of("limit" + i, "limit" + i, Bucket.Kind.TOKEN_BUCKET, five, 0, ZoneOffset.UTC))
                .toList();
        Function<String, List<Reading>> call =
                caller -> memory.submit(Command.on(Command.Op.ACQUIRE, Caller.named(caller), buckets, 1))
                        .join();
        IntStream.range(0, 500).forEach(i -> call.apply("spent" + i / 5));

        IntStream.range(0, 10_000).forEach(i -> call.apply("passing" + i));

        assertThat(IntStream.range(0, 100).boxed().flatMap(i -> call.apply("spent" + i).stream()))
                .extracting(Reading::fit)
                .containsOnly(Reading.Fit.LATER);
    }

    @Test
    void bucketsThatHaveRunOutAreGivenBackBeforeTheStoreIsFull() {
        TestClock clock = new TestClock();
        MemoryBackend memory = new MemoryBackend(MicroClock.of(clock), 100_000);
        List<Bucket> buckets = List.of(Backends.bucket(Bucket.Kind.TOKEN_BUCKET, 2, 2, Limit.SECOND_MICROS, 0));
        for (int i = 0; i < 20_000; i++) {
            clock.advanceMillis(1_000);
            memory.submit(Command.on(Command.Op.ACQUIRE, Caller.named("caller" + i), buckets, 1));
        }
        assertThat(memory.size()).isLessThan(300);
    }
}
