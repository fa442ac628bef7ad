package dev.ratelimit.internal.time;

import dev.ratelimit.internal.rule.Limit;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.TimeUnit;

/** Time in microseconds since the epoch. */
@FunctionalInterface
public interface MicroClock {

    long nowMicros();

    static MicroClock of(Clock clock) {
        return () -> {
            Instant now = clock.instant();
            return now.getEpochSecond() * Limit.SECOND_MICROS + now.getNano() / 1000;
        };
    }

    /** For measuring intervals: never steps, and has no fixed origin. */
    static MicroClock monotonic() {
        return () -> System.nanoTime() / 1000;
    }

    static long micros(Duration duration) {
        return TimeUnit.MICROSECONDS.convert(duration);
    }
}
