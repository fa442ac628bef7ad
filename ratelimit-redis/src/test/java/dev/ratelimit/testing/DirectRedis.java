package dev.ratelimit.testing;

import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.redis.transport.RedisBackends;
import dev.ratelimit.internal.redis.transport.RedisSettings;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import org.jspecify.annotations.Nullable;

/** A backend with no application around it, for tests below the engine. */
public final class DirectRedis {
    public static final DirectStore SHARED =
            new DirectStore(Verdict.Source.REDIS, clock -> connect(SharedRedis.URL, clock));

    private DirectRedis() {}

    /** Without a clock, limits run on the server's. */
    public static RedisBackend connect(String url, @Nullable MicroClock clock) {
        RedisBackend redis = RedisBackends.fromUrl(
                url, null, "Redis", new RedisSettings(DirectStore.serverSettings(), null, null, clock));
        redis.start();
        return redis.awaitFirstAttempt();
    }
}
