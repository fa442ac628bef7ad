package dev.ratelimit.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.engine.VerdictView;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Ports;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.SharedRedis;
import java.net.URI;
import java.util.HashMap;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.boot.autoconfigure.container.ContainerImageMetadata;
import org.springframework.boot.data.redis.autoconfigure.DataRedisConnectionDetails;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.cloud.context.environment.EnvironmentChangeEvent;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Primary;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.env.MutablePropertySources;
import org.springframework.core.env.PropertySource;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.serializer.RedisSerializer;

@ExtendWith(OutputCaptureExtension.class)
class AutoConfigurationTest {
    private static final String RULE = "r: {match: /api, limit: 1/day}";

    @Configuration(proxyBeanMethods = false)
    static class OwnTemplate {
        @Bean
        @Primary
        RedisTemplate<Object, Object> redisTemplate(RedisConnectionFactory factory) {
            RedisTemplate<Object, Object> template = new RedisTemplate<>();
            template.setConnectionFactory(factory);
            template.setDefaultSerializer(RedisSerializer.json());
            template.setEnableTransactionSupport(true);
            return template;
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class OwnFactory {
        @Bean
        LettuceConnectionFactory redisConnectionFactory() {
            return new LettuceConnectionFactory(LettuceConnectionFactory.createRedisConfiguration(SharedRedis.URL));
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class ServiceConnection {
        @Bean
        DataRedisConnectionDetails details() {
            URI redis = URI.create(SharedRedis.URL);
            return new DataRedisConnectionDetails() {
                @Override
                public DataRedisConnectionDetails.Standalone getStandalone() {
                    return DataRedisConnectionDetails.Standalone.of(redis.getHost(), redis.getPort());
                }
            };
        }
    }

    static class Limited {
        @RateLimited("r")
        public void call() {}
    }

    @Test
    void withNoRedisItLimitsInMemoryWarnsOnceAndStaysUp(CapturedOutput output) {
        try (Node node = Node.withRules(RULE).web()) {
            assertThat(node.statuses(2, "/api")).containsExactly(200, 429);
            String health = node.get("/actuator/health").body();
            assertThat(JsonPath.<String>read(health, "$.status")).isEqualTo("UP");
            assertThat(JsonPath.<Map<String, Object>>read(health, "$.components.rateLimit.details"))
                    .containsEntry("store", "memory")
                    .containsEntry("degraded", false);
            assertThat(output).containsOnlyOnce("No Redis is configured");
        }
    }

    @Test
    void theApplicationsRedisIsUsedAndLeftAsItIs() {
        try (Node node = Node.withRules(RULE)
                .set("spring.data.redis.url=" + SharedRedis.URL)
                .with(OwnTemplate.class)
                .web()) {
            assertThat(node.statuses(2, "/api")).containsExactly(200, 429);
            assertThat(node.count("ratelimit.sources", "source", "redis")).isEqualTo(2);
            assertThat(node.context().getBeanNamesForType(RedisTemplate.class))
                    .containsExactlyInAnyOrder("redisTemplate", "stringRedisTemplate");
            assertThat(node.bean(LettuceConnectionFactory.class)
                            .getClientConfiguration()
                            .getCommandTimeout())
                    .hasSeconds(60);
            assertThat(JsonPath.<String>read(node.get("/actuator/health").body(), "$.components.redis.status"))
                    .isEqualTo("UP");
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {OwnFactory.class, ServiceConnection.class})
    void aFactoryOrAServiceConnectionSelectsRedis(Class<?> configuration) {
        try (Node node = Node.withRules(RULE).with(configuration).plain()) {
            assertThat(node.served(2, "r", "k")).isOne();
            assertThat(node.count("ratelimit.sources", "source", "redis")).isEqualTo(2);
        }
    }

    @Test
    void aContainerOfATestComesBeforeTheLimitersOwnUrlButOtherConnectionDetailsDoNot() {
        try (RedisProcess real = new RedisProcess().start()) {
            NodeBuilder builder = Node.withRules(RULE).redis(real.url()).with(ServiceConnection.class);
            NodeBuilder inATest = Node.withRules(RULE)
                    .redis(real.url())
                    .with(ServiceConnection.class)
                    .bean(
                            "container",
                            BeanFactoryPostProcessor.class,
                            beans -> new ContainerImageMetadata("redis").addTo(beans.getBeanDefinition("details")));
            try (Node node = inATest.plain()) {
                assertThat(node.served(2, "r", "k")).isOne();
                assertThat(node.count("ratelimit.sources", "source", "redis")).isEqualTo(2);
                assertThat(real.cli().keys("*")).isEmpty();
            }
            try (Node node = builder.plain()) {
                assertThat(node.served(2, "r", "k")).isOne();
                assertThat(real.cli().keys("*")).isNotEmpty();
            }
        }
    }

    @Test
    void switchedOffItLimitsNothingAndStillInjects() {
        try (Node node = Node.withRules(RULE)
                .set("ratelimit.enabled=no")
                .with(Limited.class)
                .web()) {
            assertThat(node.statuses(3, "/api")).containsOnly(200);
            assertThat(node.served(3, "r", "k")).isEqualTo(3);
            assertThat(node.get("/actuator/health").status()).isEqualTo(200);
        }
    }

    @Test
    void followsBootsSwitchForHealthIndicators() {
        NodeBuilder builder = Node.withRules(RULE).set("management.health.defaults.enabled=false");
        try (Node off = builder.plain();
                Node on =
                        builder.set("management.health.ratelimit.enabled=true").plain()) {
            assertThat(Stream.of(off, on).map(node -> node.context().containsBean("rateLimitHealthIndicator")))
                    .containsExactly(false, true);
        }
    }

    @Test
    void aMistakeStopsStartUpAlsoWhereBeansAreLazy() {
        assertThatThrownBy(() -> Node.withRules("r: {limit: lots}")
                        .set("spring.main.lazy-initialization=true")
                        .plain())
                .hasMessageContaining("'lots'");
    }

    @Test
    void backsOffForTheApplicationsLimiter() {
        RateLimiter own = (rule, key, cost) -> VerdictView.FREE;
        try (Node node =
                Node.withRules(RULE).bean("own", RateLimiter.class, own).plain()) {
            assertThat(node.limiter()).isSameAs(own);
        }
    }

    @Test
    void anApplicationCanChooseToBeDownWhileDegraded() {
        try (Node node = Node.withRules(RULE)
                .redis("redis://127.0.0.1:" + Ports.free())
                .set("ratelimit.health.degraded-status=down")
                .web()) {
            assertThat(node.get("/actuator/health").status()).isEqualTo(503);
        }
    }

    @Test
    void aRefreshReloadsRulesAndABadOneKeepsThem(CapturedOutput output) {
        try (Node node = Node.withRules(RULE).with(Limited.class).web()) {
            Map<String, Object> changes = new HashMap<>();
            MutablePropertySources sources = node.context().getEnvironment().getPropertySources();
            sources.addFirst(new MapPropertySource("changes", changes));
            BiConsumer<String, String> refresh = (property, value) -> {
                changes.put("ratelimit.rules." + property, value);
                node.context().publishEvent(new EnvironmentChangeEvent(node.context(), changes.keySet()));
            };
            node.get("/api");
            refresh.accept("r.limit", "3/day");
            assertThat(node.get("/api").remaining()).isEqualTo("1");
            refresh.accept("r.match", "/moved");
            assertThat(node.statuses(2, "/moved")).containsExactly(200, 429);
            refresh.accept("r.limit", "lots");
            refresh.accept("r.mode", "typo");
            changes.clear();
            sources.remove(sources.stream()
                    .map(PropertySource::getName)
                    .filter(name -> name.startsWith("yaml"))
                    .findFirst()
                    .orElseThrow());
            refresh.accept("other.limit", "1/s");

            assertThat(node.get("/moved").header("X-RateLimit-Limit")).isEqualTo("3");
            assertThat(output)
                    .contains(
                            "old rate limit rules stay in force",
                            "'lots' is not a limit",
                            "ratelimit.rules.r.mode",
                            "no rule named 'r'");
        }
    }
}
