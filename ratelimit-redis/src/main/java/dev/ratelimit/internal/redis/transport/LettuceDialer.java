package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.background.Periodic;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisCredentialsProvider;
import io.lettuce.core.SocketOptions;
import io.lettuce.core.TimeoutOptions;
import io.lettuce.core.protocol.CommandType;
import io.lettuce.core.protocol.ProtocolVersion;
import io.lettuce.core.protocol.RedisCommand;
import io.lettuce.core.resource.ClientResources;
import io.lettuce.core.resource.DefaultEventLoopGroupProvider;
import io.lettuce.core.resource.EventLoopGroupProvider;
import io.lettuce.core.resource.NettyCustomizer;
import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import io.netty.util.concurrent.EventExecutorGroup;
import io.netty.util.concurrent.ImmediateEventExecutor;
import io.netty.util.concurrent.Promise;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.RedisPassword;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration.LettuceClientConfigurationBuilder;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration.LettuceSslClientConfigurationBuilder;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.connection.lettuce.RedisCredentialsProviderFactory;

/**
 * Opens connections of the limiter's own, with the application's credentials, TLS and sockets but none of its retries.
 */
final class LettuceDialer implements AutoCloseable {

    private static final int REQUEST_QUEUE_CAPACITY = 10_000;
    private static final Duration DEFAULT_CONNECT_TIMEOUT = Duration.ofSeconds(5);

    // A proxy hangs up on commands that it doesn't know. Lettuce also now and then reports this in place of the
    // server's error.
    private static final Pattern HUNG_UP = Pattern.compile("Connection (closed|reset|disconnected)|Broken pipe");

    private final EventLoopGroupProvider ioThreads = new LastingThreads();
    private final ClientResources resources;
    // The same threads, for connections with the shortest handshake.
    private final ClientResources proxyResources;
    private final LettuceClientConfiguration app;
    private final Duration connectTimeout;
    private final boolean behindProxy;
    // Made once each, since a provider of tokens may call its issuer when it is made.
    private final Map<String, RedisCredentialsProvider> credentials = new ConcurrentHashMap<>();

    LettuceDialer(LettuceClientConfiguration app, RedisSettings settings) {
        this.app = app;
        this.behindProxy = Boolean.TRUE.equals(settings.sharded());
        this.connectTimeout = Optional.ofNullable(settings.connectTimeout())
                .or(() -> app.getClientOptions()
                        .map(options -> options.getSocketOptions().getConnectTimeout())
                        .filter(theirs -> !theirs.equals(SocketOptions.DEFAULT_CONNECT_TIMEOUT_DURATION)))
                .orElse(DEFAULT_CONNECT_TIMEOUT);
        // Threads of our own: the application may block its client's, or end a limited call on one of them.
        ClientResources.Builder builder = ClientResources.builder()
                .eventLoopGroupProvider(ioThreads)
                .computationThreadPoolSize(2)
                .threadFactoryProvider(Periodic::daemons);
        app.getClientResources()
                .ifPresent(theirs -> builder.socketAddressResolver(theirs.socketAddressResolver())
                        .addressResolverGroup(theirs.addressResolverGroup()));
        this.resources =
                builder.nettyCustomizer(customizer(app, settings, false)).build();
        this.proxyResources = ClientResources.builder()
                .eventLoopGroupProvider(ioThreads)
                .eventExecutorGroup(resources.eventExecutorGroup())
                .timer(resources.timer())
                .socketAddressResolver(resources.socketAddressResolver())
                .addressResolverGroup(resources.addressResolverGroup())
                .nettyCustomizer(customizer(app, settings, true))
                .build();
    }

    private static NettyCustomizer customizer(
            LettuceClientConfiguration app, RedisSettings settings, boolean forProxy) {
        Optional<NettyCustomizer> customizer = app.getClientResources().map(ClientResources::nettyCustomizer);
        return new NettyCustomizer() {
            @Override
            public void afterBootstrapInitialized(Bootstrap bootstrap) {
                customizer.ifPresent(theirs -> theirs.afterBootstrapInitialized(bootstrap));
            }

            @Override
            public void afterChannelInitialized(Channel channel) {
                settings.server().timeouts().readsOn(channel.eventLoop());
                if (forProxy) {
                    channel.pipeline().addLast(new WithoutClientCommands());
                }
                customizer.ifPresent(theirs -> theirs.afterChannelInitialized(channel));
            }
        };
    }

    /** Connects to a standalone address or a socket. */
    AsyncConnection dial(RedisConfiguration server) {
        return open(server, "data", factory -> factory.createCredentialsProvider(server));
    }

    /** Connects to one member of a cluster or a Sentinel group, with the group's credentials and database. */
    AsyncConnection dial(Address address, RedisConfiguration group) {
        RedisStandaloneConfiguration server = new RedisStandaloneConfiguration(address.host(), address.port());
        server.setUsername(RedisConfiguration.getUsernameOrElse(group, () -> null));
        server.setPassword(RedisConfiguration.getPasswordOrElse(group, RedisPassword::none));
        server.setDatabase(RedisConfiguration.getDatabaseOrElse(group, () -> 0));
        return open(server, "data", factory -> factory.createCredentialsProvider(group));
    }

    AsyncConnection dialSentinel(Address address, RedisSentinelConfiguration group) {
        RedisStandaloneConfiguration server = new RedisStandaloneConfiguration(address.host(), address.port());
        server.setUsername(group.getSentinelUsername());
        server.setPassword(group.getSentinelPassword());
        return open(server, "sentinel", factory -> factory.createSentinelCredentialsProvider(group));
    }

    private AsyncConnection open(
            RedisConfiguration server,
            String role,
            Function<RedisCredentialsProviderFactory, @Nullable RedisCredentialsProvider> provider) {
        try {
            return open(server, role, provider, behindProxy);
        } catch (RuntimeException e) {
            if (!HUNG_UP.matcher(Connection.rootMessage(e)).find()) {
                throw e;
            }
            return open(server, role, provider, true);
        }
    }

    private AsyncConnection open(
            RedisConfiguration server,
            String role,
            Function<RedisCredentialsProviderFactory, @Nullable RedisCredentialsProvider> provider,
            boolean forProxy) {
        LettuceClientConfigurationBuilder client = client(forProxy);
        app.getRedisCredentialsProviderFactory()
                .map(theirs -> credentials.computeIfAbsent(role, same -> provider.apply(theirs)))
                .ifPresent(shared -> client.redisCredentialsProviderFactory(new RedisCredentialsProviderFactory() {
                    @Override
                    public RedisCredentialsProvider createCredentialsProvider(RedisConfiguration same) {
                        return shared;
                    }
                }));
        return new AsyncConnection(new LettuceConnectionFactory(server, client.build()));
    }

    private LettuceClientConfigurationBuilder client(boolean forProxy) {
        ClientOptions theirs = app.getClientOptions().orElseGet(ClientOptions::create);
        ProtocolVersion protocol = theirs.getConfiguredProtocolVersion();
        ClientOptions options = ClientOptions.builder()
                .sslOptions(theirs.getSslOptions())
                // A proxy may hang up on HELLO.
                .protocolVersion(forProxy && protocol == null ? ProtocolVersion.RESP2 : protocol)
                .pingBeforeActivateConnection(theirs.isPingBeforeActivateConnection())
                .reauthenticateBehavior(theirs.getReauthenticateBehaviour())
                // With reconnection on, Lettuce sends again a command whose reply was lost.
                .autoReconnect(false)
                .disconnectedBehavior(ClientOptions.DisconnectedBehavior.REJECT_COMMANDS)
                .requestQueueSize(REQUEST_QUEUE_CAPACITY)
                .socketOptions(SocketOptions.builder()
                        .connectTimeout(connectTimeout)
                        .keepAlive(theirs.getSocketOptions().getKeepAlive())
                        .tcpUserTimeout(theirs.getSocketOptions().getTcpUserTimeout())
                        .tcpNoDelay(true)
                        .build())
                // Callers time their own waits, which saves a timer for each command.
                .timeoutOptions(TimeoutOptions.builder().timeoutCommands(false).build())
                .build();
        LettuceClientConfigurationBuilder client = LettuceClientConfiguration.builder()
                .clientOptions(options)
                .clientResources(forProxy ? proxyResources : resources)
                .commandTimeout(connectTimeout)
                .shutdownQuietPeriod(Duration.ZERO);
        app.getClientName().ifPresent(client::clientName);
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
        for (ClientResources each : List.of(proxyResources, resources)) {
            each.shutdown(0, 1, TimeUnit.SECONDS).awaitUninterruptibly(2, TimeUnit.SECONDS);
        }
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

    /** Drops the CLIENT commands of Lettuce's handshake, which no setting turns off and on which twemproxy hangs up. */
    private static final class WithoutClientCommands extends ChannelOutboundHandlerAdapter {
        @Override
        @SuppressWarnings("FutureReturnValueIgnored") // The promise carries the outcome.
        public void write(ChannelHandlerContext context, Object message, ChannelPromise promise) {
            Collection<?> commands = message instanceof Collection<?> several ? several : List.of(message);
            if (commands.stream()
                    .allMatch(each -> each instanceof RedisCommand<?, ?, ?> command
                            && command.getType().equals(CommandType.CLIENT))) {
                commands.forEach(command -> ((RedisCommand<?, ?, ?>) command).complete());
                promise.setSuccess();
            } else {
                context.write(message, promise);
            }
        }
    }
}
