package dev.ratelimit.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.BanBucket;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.time.MicroClock;
import dev.ratelimit.testing.TestClock;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class MemoryBoundTest {
    @Test
    void aBanOutlastsAnyFloodOfCounts() {
        MemoryBackend memory = new MemoryBackend(MicroClock.of(new TestClock()), 100);
        List<Bucket> buckets = List.of(
                Backends.bucket(Bucket.Kind.TOKEN_BUCKET, 3, 3, Limit.DAY_MICROS, 0),
                new BanBucket("ban", Limit.DAY_MICROS));
        Function<String, Reading> ban = caller -> memory.submit(Command.on(Command.Op.ACQUIRE, caller, buckets, 1))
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
            memory.submit(Command.on(Command.Op.ACQUIRE, "caller" + i, buckets, 1));
            if (i % 20 == 0
                    && memory.submit(Command.on(Command.Op.ACQUIRE, "offender", buckets, 1))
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
}
