package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.rule.InvalidSettingException;
import java.lang.reflect.Method;
import java.util.concurrent.ExecutorService;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.ssl.SslBundle;
import org.springframework.data.redis.connection.RedisConnectionFactory;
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
}
