package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.background.Periodic;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.SocketOptions;
import io.lettuce.core.TimeoutOptions;
import io.lettuce.core.resource.ClientResources;
import io.lettuce.core.resource.DefaultEventLoopGroupProvider;
import io.lettuce.core.resource.EventLoopGroupProvider;
import io.netty.util.concurrent.EventExecutorGroup;
import io.netty.util.concurrent.ImmediateEventExecutor;
import io.netty.util.concurrent.Promise;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.RedisPassword;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration.LettuceClientConfigurationBuilder;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration.LettuceSslClientConfigurationBuilder;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** Opens connections of the limiter's own, with the application's credentials and TLS but none of its retries. */
final class LettuceDialer implements AutoCloseable {

    private static final int REQUEST_QUEUE_CAPACITY = 10_000;

    private final EventLoopGroupProvider ioThreads = new LastingThreads();
    private final ClientResources resources;
    private final LettuceClientConfiguration app;
    private final Duration connectTimeout;

    LettuceDialer(LettuceClientConfiguration app, Duration connectTimeout) {
        this.app = app;
        this.connectTimeout = connectTimeout;
        // Threads of our own: the application may block its client's, or end a limited call on one of them.
        ClientResources.Builder builder = ClientResources.builder()
                .eventLoopGroupProvider(ioThreads)
                .computationThreadPoolSize(2)
                .threadFactoryProvider(Periodic::daemons);
        app.getClientResources()
                .ifPresent(theirs -> builder.socketAddressResolver(theirs.socketAddressResolver())
                        .addressResolverGroup(theirs.addressResolverGroup())
                        .nettyCustomizer(theirs.nettyCustomizer()));
        this.resources = builder.build();
    }

    /** Connects to a standalone address or a socket. */
    AsyncConnection dial(RedisConfiguration server) {
        LettuceClientConfigurationBuilder client = client();
        app.getRedisCredentialsProviderFactory().ifPresent(client::redisCredentialsProviderFactory);
        return open(server, client);
    }

    /** Connects to one member of a cluster or a Sentinel group, with the group's credentials and database. */
    AsyncConnection dial(Address address, RedisConfiguration group) {
        RedisStandaloneConfiguration server = new RedisStandaloneConfiguration(address.host(), address.port());
        server.setUsername(RedisConfiguration.getUsernameOrElse(group, () -> null));
        server.setPassword(RedisConfiguration.getPasswordOrElse(group, RedisPassword::none));
        server.setDatabase(RedisConfiguration.getDatabaseOrElse(group, () -> 0));
        return dial(server);
    }

    AsyncConnection dialSentinel(Address address, RedisSentinelConfiguration group) {
        RedisStandaloneConfiguration server = new RedisStandaloneConfiguration(address.host(), address.port());
        server.setUsername(group.getSentinelUsername());
        server.setPassword(group.getSentinelPassword());
        return open(server, client());
    }

    private static AsyncConnection open(RedisConfiguration server, LettuceClientConfigurationBuilder client) {
        return new AsyncConnection(new LettuceConnectionFactory(server, client.build()));
    }

    private LettuceClientConfigurationBuilder client() {
        ClientOptions theirs = app.getClientOptions().orElseGet(ClientOptions::create);
        ClientOptions options = ClientOptions.builder()
                .sslOptions(theirs.getSslOptions())
                .protocolVersion(theirs.getConfiguredProtocolVersion())
                // With reconnection on, Lettuce sends again a command whose reply was lost.
                .autoReconnect(false)
                .disconnectedBehavior(ClientOptions.DisconnectedBehavior.REJECT_COMMANDS)
                .requestQueueSize(REQUEST_QUEUE_CAPACITY)
                .socketOptions(SocketOptions.builder()
                        .connectTimeout(connectTimeout)
                        .tcpNoDelay(true)
                        .build())
                // Callers time their own waits, which saves a timer for each command.
                .timeoutOptions(TimeoutOptions.builder().timeoutCommands(false).build())
                .build();
        LettuceClientConfigurationBuilder client = LettuceClientConfiguration.builder()
                .clientOptions(options)
                .clientResources(resources)
                .commandTimeout(connectTimeout)
                .shutdownQuietPeriod(Duration.ZERO);
        if (app.isUseSsl()) {
            LettuceSslClientConfigurationBuilder ssl = client.useSsl().verifyPeer(app.getVerifyMode());
            if (app.isStartTls()) {
                ssl.startTls();
            }
        }
        return client;
    }

    @Override
    public void close() {
        resources.shutdown(0, 1, TimeUnit.SECONDS).awaitUninterruptibly(2, TimeUnit.SECONDS);
        ioThreads.shutdown(0, 1, TimeUnit.SECONDS).awaitUninterruptibly(2, TimeUnit.SECONDS);
    }

    /** Lettuce would end the threads after each failed attempt, and Netty then logs an error for its pending timer. */
    private static final class LastingThreads extends DefaultEventLoopGroupProvider {
        LastingThreads() {
            super(2, Periodic::daemons);
        }

        @Override
        public Promise<Boolean> release(EventExecutorGroup group, long quietPeriod, long timeout, TimeUnit unit) {
            return ImmediateEventExecutor.INSTANCE.<Boolean>newPromise().setSuccess(true);
        }
    }
}
