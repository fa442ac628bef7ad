package dev.ratelimit.bench;

import static java.util.Objects.requireNonNull;

import io.github.bucket4j.Bucket;
import io.github.bucket4j.BucketConfiguration;
import io.github.bucket4j.distributed.ExpirationAfterWriteStrategy;
import io.github.bucket4j.distributed.proxy.ProxyManager;
import io.github.bucket4j.distributed.proxy.RemoteBucketBuilder;
import io.github.bucket4j.distributed.proxy.optimization.DelayParameters;
import io.github.bucket4j.distributed.proxy.optimization.Optimization;
import io.github.bucket4j.distributed.proxy.optimization.Optimizations;
import io.github.bucket4j.redis.lettuce.Bucket4jLettuce;
import io.lettuce.core.RedisClient;
import io.lettuce.core.api.sync.RedisCommands;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.redisson.Redisson;
import org.redisson.api.RRateLimiter;
import org.redisson.api.RateType;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.cloud.gateway.filter.ratelimit.RedisRateLimiter;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.ReactiveStringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;

/** The other limiters, each with limits that never refuse, and with its per-key objects built once and cached. */
final class Peers {
    private Peers() {}

    static Contender ping(String url) {
        RedisClient client = RedisClient.create(url);
        RedisCommands<String, String> commands = client.connect().sync();
        return new Contender("PING", key -> commands.ping().equals("PONG"), client);
    }

    static Contender bucket4j(String url) {
        return bucket4j(url, "Bucket4j", "", null);
    }

    static Contender bucket4jBatching(String url) {
        return bucket4j(url, "Bucket4j, batching", "b", Optimizations.batching());
    }

    /** It may run a million tokens or a second ahead of Redis, whichever comes first. */
    static Contender bucket4jDelayed(String url) {
        return bucket4j(
                url,
                "Bucket4j, delayed sync",
                "d",
                Optimizations.delaying(new DelayParameters(1_000_000, Duration.ofSeconds(1))));
    }

    private static Contender bucket4j(String url, String name, String prefix, @Nullable Optimization optimization) {
        RedisClient client = RedisClient.create(url);
        ProxyManager<byte[]> proxies = Bucket4jLettuce.casBasedBuilder(client)
                .expirationAfterWrite(
                        ExpirationAfterWriteStrategy.basedOnTimeForRefillingBucketUpToMax(Duration.ofMinutes(1)))
                .build();
        BucketConfiguration configuration = BucketConfiguration.builder()
                .addLimit(limit -> limit.capacity(100_000_000_000L).refillGreedy(1000, Duration.ofSeconds(1)))
                .build();
        Map<String, Bucket> buckets = new ConcurrentHashMap<>();
        Function<String, Bucket> build = key -> {
            RemoteBucketBuilder<byte[]> builder =
                    optimization == null ? proxies.builder() : proxies.builder().withOptimization(optimization);
            return builder.build((prefix + key).getBytes(StandardCharsets.UTF_8), () -> configuration);
        };
        return new Contender(
                name,
                key -> buckets.computeIfAbsent(Contender.API_KEYS.get(key), build)
                        .tryConsume(1),
                client);
    }

    static Contender redisson(String url) {
        Config config = new Config();
        config.useSingleServer().setAddress(url).setConnectionPoolSize(64).setConnectionMinimumIdleSize(64);
        RedissonClient client = Redisson.create(config);
        Map<String, RRateLimiter> limiters = new ConcurrentHashMap<>();
        Function<String, RRateLimiter> build = key -> {
            RRateLimiter limiter = client.getRateLimiter("r" + key);
            limiter.trySetRate(RateType.OVERALL, 1_000_000, Duration.ofSeconds(1));
            return limiter;
        };
        return new Contender(
                "Redisson",
                key -> limiters.computeIfAbsent(Contender.API_KEYS.get(key), build)
                        .tryAcquire(),
                client::shutdown);
    }

    @SuppressWarnings({"unchecked", "NullAway"}) // Its configuration service is needed only to bind route arguments.
    static Contender gateway(String url) {
        LettuceConnectionFactory factory =
                new LettuceConnectionFactory(LettuceConnectionFactory.createRedisConfiguration(url));
        factory.start();
        RedisScript<?> script =
                RedisScript.of(new ClassPathResource("META-INF/scripts/request_rate_limiter.lua"), List.class);
        RedisRateLimiter limiter =
                new RedisRateLimiter(new ReactiveStringRedisTemplate(factory), (RedisScript<List<Long>>) script, null);
        limiter.getConfig()
                .put(
                        "route",
                        new RedisRateLimiter.Config().setReplenishRate(10_000).setBurstCapacity(100_000_000));
        // It allows a request when Redis fails, and then reports -1 as remaining.
        return new Contender(
                "Spring Cloud Gateway",
                key -> Long.parseLong(requireNonNull(limiter.isAllowed("route", Contender.API_KEYS.get(key))
                                        .block())
                                .getHeaders()
                                .getOrDefault(RedisRateLimiter.REMAINING_HEADER, "-1"))
                        > 0,
                factory::destroy);
    }
}
