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

    /** The system's clock gives this in half the time. */
    default long nowMillis() {
        return nowMicros() / 1000;
    }

    static MicroClock of(Clock clock) {
        return new MicroClock() {
            @Override
            public long nowMicros() {
                Instant now = clock.instant();
                return now.getEpochSecond() * Limit.SECOND_MICROS + now.getNano() / 1000;
            }

            @Override
            public long nowMillis() {
                return clock.millis();
            }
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
