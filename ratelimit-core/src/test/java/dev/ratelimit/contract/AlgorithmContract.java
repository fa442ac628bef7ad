package dev.ratelimit.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Bucket.Kind;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.testing.Backends;
import dev.ratelimit.testing.DirectStore;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Seeded random traffic, held against each algorithm's bound as worked out here from the requests served. */
public abstract class AlgorithmContract {
    private record Served(long atMicros, long cost) {}

    private final DirectStore store;

    protected AlgorithmContract(DirectStore store) {
        this.store = store;
    }

    @ParameterizedTest
    @EnumSource
    void neverServesMoreThanItsBoundAndRetryTimesAreExact(Algorithm algorithm) {
        Kind kind = Kind.of(algorithm);
        try (Backends backends = new Backends(store)) {
            for (int seed = 0; seed < 15; seed++) {
                Random random = new Random(seed);
                long count = 3 + random.nextInt(20);
                long period = 1000L * (1 + random.nextInt(90_000));
                Bucket bucket = Backends.bucket(
                        kind, count, kind.hasBurst() ? 3 + random.nextInt(30) : count, period, period / 4);
                checkBound(algorithm, bucket, play(backends, bucket, random));
            }
        }
    }

    private List<Served> play(Backends backends, Bucket bucket, Random random) {
        String caller = UUID.randomUUID().toString();
        AtomicLong now = backends.nowMicros();
        List<Served> served = new ArrayList<>();
        int refusals = 0;
        for (int i = 0; i < 80; i++) {
            now.addAndGet(random.nextLong(
                    bucket.limit().periodMicros() / bucket.limit().count()));
            long cost = 1 + random.nextInt(3);
            Command command = Command.on(Command.Op.ACQUIRE, Caller.named(caller), List.of(bucket), cost);
            Reading reading = backends.run(command).get(0);
            if (reading.fit() == Reading.Fit.LATER) {
                refusals++;
                now.addAndGet(reading.waitMicros() - 1);
                assertThat(backends.run(command).get(0).fit())
                        .as("just before the retry time")
                        .isEqualTo(Reading.Fit.LATER);
                now.incrementAndGet();
                reading = backends.run(command).get(0);
            }
            assertThat(reading.fit()).as("at the retry time").isEqualTo(Reading.Fit.NOW);
            assertThat(reading.delayMicros()).isLessThanOrEqualTo(((LimitBucket) bucket).maxWaitMicros());
            // A queued unit is spent when its turn comes, and so counts only until then.
            assertThat(bucket.kind() == Kind.LEAKY_BUCKET ? reading.delayMicros() : reading.resetAtMicros() - now.get())
                    .as("how long the units count, against Usage.horizonMicros")
                    .isLessThanOrEqualTo(Usage.unused(bucket, 0).horizonMicros((RateBucket) bucket));
            served.add(new Served(now.get() + reading.delayMicros(), cost));
        }
        assertThat(refusals).isPositive();
        return served;
    }

    private static void checkBound(Algorithm algorithm, Bucket bucket, List<Served> served) {
        long count = bucket.limit().count();
        long period = bucket.limit().periodMicros();
        for (int last = 0; last < served.size(); last++) {
            long end = served.get(last).atMicros();
            long units = 0;
            long weighted = 0;
            for (int first = last; first >= 0; first--) {
                Served start = served.get(first);
                long span = end - start.atMicros();
                long windowsBack = end / period - start.atMicros() / period;
                units += start.cost();
                weighted += start.cost() * (windowsBack == 0 ? period : windowsBack == 1 ? period - end % period : 0);
                boolean holds = switch (algorithm) {
                    case TOKEN_BUCKET -> (units - bucket.limit().burst()) * period <= span * count;
                    // Turns are rounded up to a microsecond.
                    case LEAKY_BUCKET -> (units - served.get(last).cost()) * period <= (span + 1) * count;
                    case FIXED_WINDOW -> windowsBack > 0 || units <= count;
                    case SLIDING_WINDOW -> weighted <= count * period;
                    case SLIDING_LOG -> span >= period || units <= count;
                };
                assertThat(holds)
                        .as("%s, requests %d to %d", bucket, first, last)
                        .isTrue();
            }
        }
    }
}
