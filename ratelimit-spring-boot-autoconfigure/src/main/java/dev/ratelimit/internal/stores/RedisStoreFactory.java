package dev.ratelimit.internal.stores;

import dev.ratelimit.internal.batch.ServerSettings;
import dev.ratelimit.internal.billing.BillingStore;
import dev.ratelimit.internal.config.Values;
import dev.ratelimit.internal.failure.StoreProblems;
import dev.ratelimit.internal.host.ApplicationRedis;
import dev.ratelimit.internal.insight.redis.RedisSummaries;
import dev.ratelimit.internal.redis.RedisChanges;
import dev.ratelimit.internal.redis.RedisHeartbeatStore;
import dev.ratelimit.internal.redis.RedisNodes;
import dev.ratelimit.internal.redis.RedisPartIndex;
import dev.ratelimit.internal.redis.RedisRecordIndex;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.redis.transport.RedisBackends;
import dev.ratelimit.internal.redis.transport.RedisSettings;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.settings.RateLimitProperties;
import dev.ratelimit.internal.settings.Settings;
import dev.ratelimit.internal.shared.Heartbeat;
import dev.ratelimit.internal.shared.SharedStore;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.store.Verdict;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.IntSupplier;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.NoSuchBeanDefinitionException;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.ssl.NoSuchSslBundleException;
import org.springframework.boot.ssl.SslBundle;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.core.env.Environment;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/** Builds the store over Redis, and starts each part after those that it uses. */
public final class RedisStoreFactory {

    private final SharedStoreFactory shared;
    private final Settings settings;
    private final StoreProblems problems = new StoreProblems();

    public RedisStoreFactory(SharedStoreFactory shared) {
        this.shared = shared;
        this.settings = shared.settings();
    }

    /**
     * Whether the application has configured a Redis. An SSL bundle alone counts too, so that the missing URL is
     * reported.
     */
    static boolean isConfigured(Settings settings, ConfigurableListableBeanFactory beans) {
        RateLimitProperties.Redis typed = settings.typed().redis();
        return Values.optional(typed.url()) != null
                || Values.optional(typed.ssl().bundle()) != null
                || (beans.getBeanNamesForType(RedisConnectionFactory.class).length > 0
                        && ApplicationRedis.isConfigured(beans.getBean(Environment.class), beans));
    }

    /** {@code setting} is the one that asks for Redis. */
    OpenStore open(String setting, ConfigurableListableBeanFactory beans) {
        List<LongConsumer> latencyListeners = new CopyOnWriteArrayList<>();
        RedisBackend redis = shared.lifecycle()
                .run(backend(setting, over(shared.server(problems, latencyListeners)), beans))
                .awaitFirstAttempt();
        CompletableFuture<String> whyItMayForget = new CompletableFuture<>();
        Heartbeat heartbeat = shared.heartbeat(
                new RedisHeartbeatStore(
                        redis, settings.namespaceTag(), shared.dataLoss().warnings(), whyItMayForget),
                new RedisNodes(redis, settings.namespaceTag())::live,
                problems,
                beans);
        IntSupplier instances = shared.instances(heartbeat);
        SharedStore store = shared.store(redis, new RedisPartIndex(redis), Verdict.Source.REDIS, instances);
        return new OpenStore(
                store,
                heartbeat.hosting(new RedisChanges(redis, settings.namespaceTag())),
                new StoreStatus("redis", redis::isDegraded, instances, problems::problem),
                shared.intervalClock(),
                latencyListeners,
                new RedisSummaries(redis),
                new BillingStore(
                        store,
                        new RedisRecordIndex(redis),
                        instances,
                        shared.storeClock(),
                        shared.intervalClock(),
                        heartbeat::earlierNodes,
                        redis::isDegraded,
                        addressOf(beans),
                        null),
                whyItMayForget);
    }

    /** An address that identifies this Redis before it has been reached. It contains no password. */
    private String addressOf(ConfigurableListableBeanFactory beans) {
        String url = ownUrl(beans);
        return url != null
                ? url.replaceFirst("//.*@", "//")
                : RedisBackends.addressOf(
                        beans.getBeanProvider(RedisConnectionFactory.class).getObject());
    }

    /** Null to use the application's Redis. A test that has started one must not write to the real one. */
    private @Nullable String ownUrl(ConfigurableListableBeanFactory beans) {
        return ApplicationRedis.isContainer(beans)
                ? null
                : Values.optional(settings.typed().redis().url());
    }

    public RedisSettings over(ServerSettings server) {
        return new RedisSettings(
                server, settings.connectTimeout(), settings.typed().redis().sharded(), shared.applicationClock());
    }

    private RedisBackend backend(String setting, RedisSettings own, ConfigurableListableBeanFactory beans) {
        SslBundle ssl = sslBundle(
                Values.optional(settings.typed().redis().ssl().bundle()),
                Values.optional(settings.typed().redis().url()),
                beans);
        String url = ownUrl(beans);
        if (url != null) {
            return Values.read("redis.url", () -> RedisBackends.fromUrl(url, ssl, "Redis", own));
        }
        RedisConnectionFactory factory =
                beans.getBeanProvider(RedisConnectionFactory.class).getIfUnique();
        if (factory == null) {
            throw Values.invalid(
                    setting,
                    "Redis needs one connection factory, but there are "
                            + List.of(beans.getBeanNamesForType(RedisConnectionFactory.class)) + ".",
                    "Set ratelimit.redis.url, make one factory @Primary, or set ratelimit." + setting + "=memory.");
        }
        return RedisBackends.fromFactory(factory, own);
    }

    private static @Nullable SslBundle sslBundle(@Nullable String name, @Nullable String url, BeanFactory beans) {
        if (name == null) {
            return null;
        }
        if (url == null) {
            throw Values.invalid(
                    "redis.ssl.bundle",
                    "It applies only to ratelimit.redis.url, which is not set.",
                    "Set that, or use spring.data.redis.ssl.bundle.");
        }
        try {
            return beans.getBean(SslBundles.class).getBundle(name);
        } catch (NoSuchSslBundleException | NoSuchBeanDefinitionException e) {
            throw Values.invalid(
                    "redis.ssl.bundle",
                    Text.quote(name) + " is not an SSL bundle.",
                    "Define it under spring.ssl.bundle.");
        }
    }
}
