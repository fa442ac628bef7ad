package dev.ratelimit.testing;

import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.batch.ServerSettings;
import dev.ratelimit.internal.failure.Breaker;
import dev.ratelimit.internal.failure.GroupedTimeouts;
import dev.ratelimit.internal.failure.StoreProblems;
import dev.ratelimit.internal.origin.EventLoopGrouping;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.redis.transport.RedisBackends;
import dev.ratelimit.internal.redis.transport.RedisSettings;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;

/** A backend with no application around it, for tests below the engine. */
public final class DirectRedis {
    private static final Duration TIMEOUT = Duration.ofSeconds(20);

    private static final Timers TIMERS = new Timers();

    private DirectRedis() {}

    public static RedisBackend connect(String url, MicroClock clock) {
        RedisBackend redis =
                RedisBackends.fromUrl(url, null, "Redis", new RedisSettings(serverSettings(), null, null, clock));
        redis.start();
        return redis.awaitFirstAttempt();
    }

    public static ServerSettings serverSettings() {
        return new ServerSettings(
                TIMEOUT,
                new GroupedTimeouts(TIMEOUT, TIMERS),
                server -> new Breaker(server, "", TIMEOUT, new StoreProblems(), change -> {}),
                nanos -> {},
                () -> {},
                Runnable::run,
                new EventLoopGrouping());
    }
}
