package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.SentinelGroup;
import dev.ratelimit.testing.Waits;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisCredentials;
import io.lettuce.core.RedisCredentialsProvider;
import io.lettuce.core.SocketOptions;
import io.lettuce.core.resource.NettyCustomizer;
import io.netty.bootstrap.Bootstrap;
import io.netty.channel.ChannelOption;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.boot.data.redis.autoconfigure.ClientResourcesBuilderCustomizer;
import org.springframework.boot.data.redis.autoconfigure.LettuceClientConfigurationBuilderCustomizer;
import org.springframework.boot.data.redis.autoconfigure.LettuceClientOptionsBuilderCustomizer;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.lettuce.RedisCredentialsProviderFactory;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;

/** The limiter's own connections are set up as the application's client is. */
class ClientSettingsTest {
    private static final String RULE = "r: {limit: 2/day, on-failure: closed}";

    private static NodeBuilder withCredentials(RedisCredentialsProvider data, RedisCredentialsProvider sentinel) {
        return Node.withRules(RULE)
                .bean(
                        "credentials",
                        LettuceClientConfigurationBuilderCustomizer.class,
                        client -> client.redisCredentialsProviderFactory(new RedisCredentialsProviderFactory() {
                            @Override
                            public RedisCredentialsProvider createCredentialsProvider(RedisConfiguration server) {
                                return data;
                            }

                            @Override
                            public RedisCredentialsProvider createSentinelCredentialsProvider(
                                    RedisSentinelConfiguration group) {
                                return sentinel;
                            }
                        }));
    }

    private static RedisCredentialsProvider user(String name) {
        return RedisCredentialsProvider.from(() -> RedisCredentials.just(name, "secret"));
    }

    @Test
    void aCredentialsProviderServesSentinelsAndTheirMaster() {
        try (SentinelGroup group = new SentinelGroup()) {
            group.master().cli().run("ACL", "SETUSER", "data", "on", ">secret", "~*", "+@all");
            group.sentinel().cli().run("ACL", "SETUSER", "watcher", "on", ">secret", "+@all");
            group.sentinel().cli().run("ACL", "SETUSER", "default", "off");
            try (Node node = withCredentials(user("data"), user("watcher"))
                    .set(group.properties().toArray(String[]::new))
                    .plain()) {
                assertThat(node.served(3, "r", "k")).isEqualTo(2);
                assertThat(group.master().cli().run("CLIENT", "LIST")).contains("user=data");
            }
        }
    }

    @Test
    void aRotatedTokenIsPresentedOnTheSameConnection() {
        Sinks.Many<RedisCredentials> tokens = Sinks.many().replay().latest();
        tokens.tryEmitNext(RedisCredentials.just("first", "secret"));
        RedisCredentialsProvider rotating = new RedisCredentialsProvider() {
            @Override
            public Mono<RedisCredentials> resolveCredentials() {
                return tokens.asFlux().next();
            }

            @Override
            public boolean supportsStreaming() {
                return true;
            }

            @Override
            public Flux<RedisCredentials> credentials() {
                return tokens.asFlux();
            }
        };
        try (RedisProcess redis =
                        new RedisProcess("user first on >secret ~* +@all", "user second on >secret ~* +@all").start();
                Node node = withCredentials(rotating, rotating)
                        .set("spring.data.redis.url=" + redis.url())
                        .bean(
                                "options",
                                LettuceClientOptionsBuilderCustomizer.class,
                                options -> options.reauthenticateBehavior(
                                        ClientOptions.ReauthenticateBehavior.ON_NEW_CREDENTIALS))
                        .plain()) {
            tokens.tryEmitNext(RedisCredentials.just("second", "secret"));
            Waits.until(
                    "it has logged in again",
                    () -> redis.cli().run("CLIENT", "LIST").contains("user=second"));
            redis.cli().run("ACL", "DELUSER", "first");
            assertThat(node.served(3, "r", "k")).isEqualTo(2);
        }
    }

    @Test
    void theClientsNameAndKeepAliveAreKept() {
        List<Object> keepAlive = new CopyOnWriteArrayList<>();
        try (RedisProcess redis = new RedisProcess().start();
                Node node = Node.withRules(RULE)
                        .set("spring.data.redis.url=" + redis.url(), "spring.data.redis.client-name=shop")
                        .bean(
                                "options",
                                LettuceClientOptionsBuilderCustomizer.class,
                                options -> options.socketOptions(SocketOptions.builder()
                                        .keepAlive(true)
                                        .connectTimeout(Duration.ofSeconds(7))
                                        .build()))
                        .bean(
                                "resources",
                                ClientResourcesBuilderCustomizer.class,
                                resources -> resources.nettyCustomizer(new NettyCustomizer() {
                                    @Override
                                    public void afterBootstrapInitialized(Bootstrap bootstrap) {
                                        Stream.of(ChannelOption.SO_KEEPALIVE, ChannelOption.CONNECT_TIMEOUT_MILLIS)
                                                .map(bootstrap.config().options()::get)
                                                .forEach(keepAlive::add);
                                    }
                                }))
                        .plain()) {
            assertThat(node.served(1, "r", "k")).isOne();
            assertThat(redis.cli().run("CLIENT", "LIST")).contains("name=shop");
            assertThat(keepAlive).containsOnly(true, 7000);
        }
    }

    @Test
    @Tag("tools")
    void aHandshakeMayTakeAsLongAsTheConnectTimeout() {
        RedisCredentialsProvider slow =
                () -> Mono.just(RedisCredentials.just("default", "any")).delayElement(Duration.ofMillis(1500));
        try (RedisProcess redis = new RedisProcess().start()) {
            NodeBuilder builder =
                    withCredentials(slow, slow).set("spring.data.redis.url=" + redis.url(), "ratelimit.timeout=1s");
            try (Node patient = builder.plain();
                    Node hasty =
                            builder.set("ratelimit.redis.connect-timeout=300ms").plain()) {
                Waits.until(
                        "one connects and the other gives up",
                        () -> patient.served(1, "r", "k") == 1 && hasty.isDegraded());
                assertThat(hasty.limiter().tryAcquire("r", "other").isUnavailable())
                        .isTrue();
            }
        }
    }
}
