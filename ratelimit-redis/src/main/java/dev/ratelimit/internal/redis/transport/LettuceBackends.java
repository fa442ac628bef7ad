package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.rule.InvalidSettingException;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisURI;
import io.lettuce.core.cluster.RedisClusterURIUtil;
import java.net.URI;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.boot.ssl.SslBundle;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.RedisStaticMasterReplicaConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** Builds a backend on Lettuce connections of the limiter's own. */
final class LettuceBackends {

    private LettuceBackends() {}

    static RedisBackend fromUrl(String url, @Nullable SslBundle ssl, String name, RedisSettings settings) {
        RedisURI uri;
        List<RedisURI> members;
        try {
            uri = RedisURI.create(url.strip());
            members = String.valueOf(uri.getHost()).contains(",")
                    ? RedisClusterURIUtil.toRedisURIs(URI.create(url.strip()))
                    : List.of();
        } catch (IllegalArgumentException | IllegalStateException e) {
            // Neither the text nor the parser's complaint is repeated: both may hold a password.
            throw new InvalidSettingException(
                    "The value is not a Redis URL.",
                    "Write redis://[user:password@]host:port[/database], or rediss:// for TLS.");
        }
        LettuceClientConfiguration.LettuceClientConfigurationBuilder client =
                LettuceClientConfiguration.builder().apply(uri);
        ClientOptions.Builder options = ClientOptions.builder();
        if (ssl != null) {
            client.useSsl();
            options.sslOptions(sslOptions(ssl));
        }
        client.clientOptions(options.build());
        RedisConfiguration server = LettuceConnectionFactory.createRedisConfiguration(uri);
        if (server instanceof RedisStandaloneConfiguration standalone) {
            if (!members.isEmpty()) {
                RedisClusterConfiguration cluster = UrlTopology.clusterWithLoginOf(standalone);
                members.forEach(member -> cluster.clusterNode(member.getHost(), member.getPort()));
                return connect(name, cluster, client.build(), settings);
            }
            LettuceDialer dialer = new LettuceDialer(client.build(), settings);
            return new RedisBackend(new UrlTopology(name, dialer, standalone, settings), settings, dialer::close);
        }
        return connect(name, server, client.build(), settings);
    }

    private static io.lettuce.core.SslOptions sslOptions(SslBundle bundle) {
        io.lettuce.core.SslOptions.Builder options = io.lettuce.core.SslOptions.builder()
                .keyManager(bundle.getManagers().getKeyManagerFactory())
                .trustManager(bundle.getManagers().getTrustManagerFactory());
        Optional.ofNullable(bundle.getOptions().getCiphers()).ifPresent(options::cipherSuites);
        Optional.ofNullable(bundle.getOptions().getEnabledProtocols()).ifPresent(options::protocols);
        return options.build();
    }

    /** Null if the factory is not one whose settings can be copied. */
    static @Nullable RedisBackend fromFactory(RedisConnectionFactory factory, RedisSettings settings) {
        if (factory.getClass() != LettuceConnectionFactory.class) {
            return null;
        }
        LettuceConnectionFactory lettuce = (LettuceConnectionFactory) factory;
        // The getters can't tell a static master-replica set-up from the default of localhost.
        Object configured = new DirectFieldAccessor(lettuce).getPropertyValue("configuration");
        if (configured instanceof RedisStaticMasterReplicaConfiguration) {
            return null;
        }
        RedisConfiguration server =
                configured instanceof RedisConfiguration set ? set : lettuce.getStandaloneConfiguration();
        return connect("Redis", server, lettuce.getClientConfiguration(), settings);
    }

    private static RedisBackend connect(
            String name, RedisConfiguration server, LettuceClientConfiguration client, RedisSettings settings) {
        LettuceDialer dialer = new LettuceDialer(client, settings);
        if (server instanceof RedisClusterConfiguration cluster) {
            return new RedisBackend(new ClusterTopology(dialer, cluster, settings), settings, dialer::close);
        }
        if (server instanceof RedisSentinelConfiguration group) {
            SentinelConnector connector = new SentinelConnector(dialer, group);
            return new RedisBackend(new SingleTopology(name, connector, settings, settings.sharded()), settings, () -> {
                connector.close();
                dialer.close();
            });
        }
        Topology single = new SingleTopology(name, () -> dialer.dial(server), settings, settings.sharded());
        return new RedisBackend(single, settings, dialer::close);
    }
}
