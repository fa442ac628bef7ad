package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.batch.ServerSettings;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What every shard needs.
 *
 * @param connectTimeout null for the application's
 * @param sharded whether each script call must keep to one hash tag; null to learn it
 * @param applicationClock null to use the server's clock
 */
public record RedisSettings(
        ServerSettings server,
        @Nullable Duration connectTimeout,
        @Nullable Boolean sharded,
        @Nullable MicroClock applicationClock) {
    private static final Duration MIN_BACKGROUND_TIMEOUT = Duration.ofSeconds(1);

    /** For work that no request waits on. */
    public Duration backgroundTimeout() {
        return server.timeout().compareTo(MIN_BACKGROUND_TIMEOUT) > 0 ? server.timeout() : MIN_BACKGROUND_TIMEOUT;
    }
}
