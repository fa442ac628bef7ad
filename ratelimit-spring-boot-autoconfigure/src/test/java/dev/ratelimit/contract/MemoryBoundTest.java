package dev.ratelimit.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.time.MicroClock;
import dev.ratelimit.testing.TestClock;
import java.util.List;
import org.junit.jupiter.api.Test;

class MemoryBoundTest {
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
