package dev.ratelimit.internal.redis.transport;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.InvalidSettingException;
import java.lang.reflect.Method;
import java.util.concurrent.ExecutorService;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanWrapper;
import org.springframework.beans.PropertyAccessorFactory;
import org.springframework.boot.ssl.SslBundle;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.RedisNode;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Picks the way to reach Redis: connections of our own under Lettuce, else the application's factory. */
public final class RedisBackends {

    private static final boolean LETTUCE =
            ClassUtils.isPresent("io.lettuce.core.RedisClient", RedisBackends.class.getClassLoader());

    private RedisBackends() {}

    public static RedisBackend fromUrl(String url, @Nullable SslBundle ssl, String name, RedisSettings settings) {
        if (!LETTUCE) {
            throw new InvalidSettingException(
                    "A Redis URL needs Lettuce.", "Add io.lettuce:lettuce-core to the classpath.");
        }
        return LettuceBackends.fromUrl(url, ssl, name, settings);
    }

    public static RedisBackend fromFactory(RedisConnectionFactory factory, RedisSettings settings) {
        RedisBackend own = LETTUCE ? LettuceBackends.fromFactory(factory, settings) : null;
        if (own != null) {
            return own;
        }
        ExecutorService executor = BlockingConnection.newExecutor();
        // Spring's Jedis factory is asked by name, because its class won't load without Jedis.
        Method clusterAware = ReflectionUtils.findMethod(factory.getClass(), "isRedisClusterAware");
        boolean cluster =
                clusterAware != null && Boolean.TRUE.equals(ReflectionUtils.invokeMethod(clusterAware, factory));
        Connector connector = () -> new BlockingConnection(factory, executor);
        Topology single = new SingleTopology("Redis", connector, settings, cluster ? Boolean.TRUE : settings.sharded());
        return new RedisBackend(single, settings, executor::shutdownNow);
    }

    /** Where the factory connects to, with no secret. Spring's factories share no interface for that. */
    public static String addressOf(RedisConnectionFactory factory) {
        BeanWrapper settings = PropertyAccessorFactory.forBeanPropertyAccess(factory);
        Function<String, @Nullable Object> setting =
                name -> settings.isReadableProperty(name) ? settings.getPropertyValue(name) : null;
        if (setting.apply("clusterConfiguration") instanceof RedisClusterConfiguration cluster) {
            return cluster.getClusterNodes().stream()
                    .map(RedisNode::asString)
                    .sorted()
                    .toList()
                    .toString();
        }
        if (setting.apply("sentinelConfiguration") instanceof RedisSentinelConfiguration sentinel) {
            return sentinel.getSentinels().stream()
                            .map(RedisNode::asString)
                            .sorted()
                            .toList() + " "
                    + requireNonNull(sentinel.getMaster()).getName() + "/" + sentinel.getDatabase();
        }
        return setting.apply("hostName") + ":" + setting.apply("port") + "/" + setting.apply("database");
    }
}
