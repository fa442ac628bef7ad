package dev.ratelimit.bench;

import static java.util.concurrent.CompletableFuture.completedFuture;

import io.github.bucket4j.Bucket;
import io.github.bucket4j.BucketConfiguration;
import io.github.bucket4j.distributed.AsyncBucketProxy;
import io.github.bucket4j.distributed.ExpirationAfterWriteStrategy;
import io.github.bucket4j.distributed.proxy.ProxyManager;
import io.github.bucket4j.distributed.proxy.optimization.DelayParameters;
import io.github.bucket4j.distributed.proxy.optimization.Optimization;
import io.github.bucket4j.distributed.proxy.optimization.Optimizations;
import io.github.bucket4j.redis.lettuce.Bucket4jLettuce;
import io.lettuce.core.RedisClient;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.cluster.RedisClusterClient;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.redisson.Redisson;
import org.redisson.api.RRateLimiter;
import org.redisson.api.RateType;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.redisson.config.ReadMode;
import org.springframework.cloud.gateway.filter.ratelimit.RedisRateLimiter;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.ReactiveStringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import reactor.core.publisher.Mono;

/** The other limiters, each with limits that never refuse, and with its per-key objects built once and cached. */
final class Peers {

    private static final List<BucketConfiguration> ROOMY = List.of(BucketConfiguration.builder()
            .addLimit(limit -> limit.capacity(100_000_000_000L).refillGreedy(1000, Duration.ofSeconds(1)))
            .build());

    private Peers() {}

    static Contender ping(String url) {
        RedisClient client = RedisClient.create(url);
        StatefulRedisConnection<String, String> connection = client.connect();
        return new Contender(
                "PING",
                key -> connection.sync().ping().equals("PONG"),
                key -> connection.async().ping().thenApply("PONG"::equals),
                client);
    }

    static Contender bucket4j(String url) {
        return bucket4j(url, "Bucket4j", "", null, ROOMY);
    }

    static Contender bucket4jBatching(String url) {
        return bucket4j(url, "Bucket4j, batching", "b", Optimizations.batching(), ROOMY);
    }

    /** It may run a million tokens or a second ahead of Redis, whichever comes first. */
    static Contender bucket4jDelayed(String url) {
        return bucket4j(
                url,
                "Bucket4j, delayed sync",
                "d",
                Optimizations.delaying(new DelayParameters(1_000_000, Duration.ofSeconds(1))),
                ROOMY);
    }

    /** Each is given the URL of one member. */
    static List<Contender> onCluster(String url) {
        RedisClusterClient client = RedisClusterClient.create(url);
        Config redisson = new Config();
        redisson.useClusterServers()
                .addNodeAddress(url)
                .setReadMode(ReadMode.MASTER)
                .setMasterConnectionPoolSize(64)
                .setMasterConnectionMinimumIdleSize(64);
        return List.of(
                bucket4j(Bucket4jLettuce.casBasedBuilder(client), client, "Bucket4j", "", null, ROOMY),
                redisson(redisson),
                gateway(new LettuceConnectionFactory(
                        new RedisClusterConfiguration(List.of(URI.create(url).getAuthority())))));
    }

    /** The keys take the configurations in turn. */
    static Contender bucket4j(
            String url,
            String name,
            String prefix,
            @Nullable Optimization optimization,
            List<BucketConfiguration> configurations) {
        RedisClient client = RedisClient.create(url);
        return bucket4j(Bucket4jLettuce.casBasedBuilder(client), client, name, prefix, optimization, configurations);
    }

    private static Contender bucket4j(
            Bucket4jLettuce.LettuceBasedProxyManagerBuilder<byte[]> builder,
            AutoCloseable client,
            String name,
            String prefix,
            @Nullable Optimization optimization,
            List<BucketConfiguration> configurations) {
        ProxyManager<byte[]> proxies = builder.expirationAfterWrite(
                        ExpirationAfterWriteStrategy.basedOnTimeForRefillingBucketUpToMax(Duration.ofMinutes(1)))
                .build();
        Function<String, BucketConfiguration> configurationOf = key ->
                configurations.get(Integer.parseInt(key.substring(key.lastIndexOf('_') + 1)) % configurations.size());
        IntFunction<Bucket> buckets = cached(key -> (optimization == null
                        ? proxies.builder()
                        : proxies.builder().withOptimization(optimization))
                .build((prefix + key).getBytes(StandardCharsets.UTF_8), () -> configurationOf.apply(key)));
        IntFunction<AsyncBucketProxy> asyncBuckets = cached(key -> (optimization == null
                        ? proxies.asAsync().builder()
                        : proxies.asAsync().builder().withOptimization(optimization))
                .build(
                        (prefix + key).getBytes(StandardCharsets.UTF_8),
                        () -> completedFuture(configurationOf.apply(key))));
        return new Contender(
                name,
                key -> buckets.apply(key).tryConsume(1),
                key -> asyncBuckets.apply(key).tryConsume(1),
                client);
    }

    private static <T> IntFunction<T> cached(Function<String, T> build) {
        Map<String, T> built = new ConcurrentHashMap<>();
        return key -> built.computeIfAbsent(Contender.API_KEYS.get(key), build);
    }

    static Contender redisson(String url) {
        Config config = new Config();
        config.useSingleServer().setAddress(url).setConnectionPoolSize(64).setConnectionMinimumIdleSize(64);
        return redisson(config);
    }

    private static Contender redisson(Config config) {
        RedissonClient client = Redisson.create(config);
        IntFunction<RRateLimiter> limiters = cached(key -> {
            RRateLimiter limiter = client.getRateLimiter("r" + key);
            limiter.trySetRate(RateType.OVERALL, 1_000_000, Duration.ofSeconds(1));
            return limiter;
        });
        List<RRateLimiter> ready =
                IntStream.range(0, Contender.API_KEYS.size()).mapToObj(limiters).toList();
        return new Contender(
                "Redisson",
                key -> ready.get(key).tryAcquire(),
                key -> ready.get(key).tryAcquireAsync(),
                client::shutdown);
    }

    static Contender gateway(String url) {
        return gateway(new LettuceConnectionFactory(LettuceConnectionFactory.createRedisConfiguration(url)));
    }

    @SuppressWarnings({"unchecked", "NullAway"}) // Its configuration service is needed only to bind route arguments.
    private static Contender gateway(LettuceConnectionFactory factory) {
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
        IntFunction<Mono<Boolean>> decide = key -> limiter.isAllowed("route", Contender.API_KEYS.get(key))
                .map(answer ->
                        Long.parseLong(answer.getHeaders().getOrDefault(RedisRateLimiter.REMAINING_HEADER, "-1")) > 0);
        return new Contender(
                "Spring Cloud Gateway",
                key -> decide.apply(key).block(),
                key -> decide.apply(key).toFuture(),
                factory::destroy);
    }
}
