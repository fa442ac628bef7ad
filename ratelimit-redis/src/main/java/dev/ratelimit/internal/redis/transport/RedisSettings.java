package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.store.Breaker;
import dev.ratelimit.internal.store.Bursts;
import dev.ratelimit.internal.store.Timeouts;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * What every shard needs.
 *
 * @param applicationClock null to use the server's clock
 * @param connectTimeout null for the application's
 * @param sharded whether each script call must keep to one hash tag; null to learn it
 * @param breakers makes the breaker for a named server
 * @param latencyNanos is told the round trip of each batch
 * @param onConnected is told each time that a server has become usable
 * @param completer runs the completions of one reply, on the thread that read it
 */
public record RedisSettings(
        Duration timeout,
        @Nullable Duration connectTimeout,
        @Nullable Boolean sharded,
        Timeouts timeouts,
        @Nullable MicroClock applicationClock,
        Function<String, Breaker> breakers,
        LongConsumer latencyNanos,
        Runnable onConnected,
        Executor completer,
        Bursts bursts) {

    private static final Duration MIN_BACKGROUND_TIMEOUT = Duration.ofSeconds(1);

    /** For work that no request waits on. */
    Duration backgroundTimeout() {
        return timeout.compareTo(MIN_BACKGROUND_TIMEOUT) > 0 ? timeout : MIN_BACKGROUND_TIMEOUT;
    }
}
