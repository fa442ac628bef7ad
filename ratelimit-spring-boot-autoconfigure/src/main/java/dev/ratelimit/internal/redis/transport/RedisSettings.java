package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.store.Breaker;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.function.Function;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * What every shard needs.
 *
 * @param applicationClock null to use the server's clock
 * @param breakers makes the breaker for a named server
 * @param latencyNanos is told the round trip of each batch
 */
public record RedisSettings(
        Duration timeout,
        @Nullable MicroClock applicationClock,
        Function<String, Breaker> breakers,
        LongConsumer latencyNanos) {

    private static final Duration MIN_BACKGROUND_TIMEOUT = Duration.ofSeconds(1);

    /** For connecting and other work that no request waits on. */
    Duration backgroundTimeout() {
        return timeout.compareTo(MIN_BACKGROUND_TIMEOUT) > 0 ? timeout : MIN_BACKGROUND_TIMEOUT;
    }
}
