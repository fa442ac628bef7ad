package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.actuate.Boot3HealthIndicator;
import dev.ratelimit.internal.aspect.AnnotationHints;
import dev.ratelimit.internal.gateway.ServletRouteFilters;
import dev.ratelimit.internal.kafka.ListenerErrorHandlers;
import dev.ratelimit.internal.queue.Proxies;
import dev.ratelimit.internal.settings.RateLimitProperties;
import dev.ratelimit.internal.settings.RuleProperties;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aot.hint.ExecutableMode;
import org.springframework.aot.hint.MemberCategory;
import org.springframework.aot.hint.ReflectionHints;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.aot.hint.RuntimeHintsRegistrar;
import org.springframework.boot.context.properties.bind.BindableRuntimeHintsRegistrar;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** What the limiter reaches by name, for a native image. {@link AnnotationHints} has what depends on the application. */
final class RateLimitHints implements RuntimeHintsRegistrar {
    /** Caffeine loads a class for each combination of features. {@code scripts/compatibility} holds these to what a run loads. */
    private static final List<String> CACHES =
            List.of("SSA", "SSMS", "SSMSA", "SSMSW", "SSMWA", "PSA", "PSMS", "PSAMS", "PSWMS", "PSWMW");

    /** Each is a class, and then its fields and methods. */
    private static final List<String> MEMBERS = List.of(
            "org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerAdapter scheduler blockingMethodPredicate handleException",
            "reactor.core.publisher.MonoPublishOn$PublishOnSubscriber value",
            "org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory configuration",
            "org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails getJdbcUrl getUsername getPassword",
            "org.springframework.boot.autoconfigure.jdbc.JdbcConnectionDetails getJdbcUrl getUsername getPassword",
            "org.springframework.boot.r2dbc.autoconfigure.R2dbcConnectionDetails getConnectionFactoryOptions",
            "org.springframework.boot.autoconfigure.r2dbc.R2dbcConnectionDetails getConnectionFactoryOptions",
            "org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor taskDecorator",
            "org.springframework.core.task.SimpleAsyncTaskExecutor taskDecorator",
            "org.apache.catalina.core.StandardPipeline first",
            "org.springframework.boot.tomcat.servlet.TomcatServletWebServerFactory addEngineValves",
            "org.springframework.boot.web.embedded.tomcat.TomcatServletWebServerFactory addEngineValves",
            "org.springframework.boot.tomcat.reactive.TomcatReactiveWebServerFactory addEngineValves",
            "org.springframework.boot.web.embedded.tomcat.TomcatReactiveWebServerFactory addEngineValves",
            "org.eclipse.jetty.ee10.servlet.ServletApiRequest getRequest",
            "org.eclipse.jetty.ee11.servlet.ServletApiRequest getRequest",
            "org.eclipse.jetty.ee10.servlet.ServletContextRequest getHttpOutput",
            "org.eclipse.jetty.ee11.servlet.ServletContextRequest getHttpOutput",
            "org.eclipse.jetty.ee10.servlet.HttpOutput isClosed",
            "org.eclipse.jetty.ee11.servlet.HttpOutput isClosed",
            Boot3HealthIndicator.HEALTH + " status",
            Boot3HealthIndicator.HEALTH + "$Builder withDetails build");

    @Override
    public void registerHints(RuntimeHints hints, @Nullable ClassLoader loader) {
        hints.resources()
                .registerPattern("dev/ratelimit/lua/*.lua")
                .registerPattern("dev/ratelimit/postgres/*.sql")
                .registerPattern("dev/ratelimit/page/*");
        BindableRuntimeHintsRegistrar.forTypes(RateLimitProperties.class, RuleProperties.class)
                .registerHints(hints, loader);
        ReflectionHints reflection = hints.reflection();
        Stream.of(RuleProperties.class, RuleProperties.Priorities.class)
                .forEach(type -> reflection.registerType(type, MemberCategory.INVOKE_PUBLIC_METHODS));
        for (String entry : MEMBERS) {
            List<String> names = List.of(entry.split(" "));
            // Boot 3.5 has the details of R2DBC in every application, and their method names a class that most lack.
            if (!entry.contains("R2dbc") || ClassUtils.isPresent("io.r2dbc.spi.ConnectionFactoryOptions", loader)) {
                ifPresent(names.get(0), loader).forEach(type -> register(type, names::contains, reflection));
            }
        }
        CACHES.stream()
                .flatMap(name -> ifPresent("com.github.benmanes.caffeine.cache." + name, loader))
                .forEach(type -> {
                    Stream.of(type.getDeclaredConstructors())
                            .forEach(constructor -> reflection.registerConstructor(constructor, ExecutableMode.INVOKE));
                    ReflectionUtils.doWithFields(type, reflection::registerField);
                });
        // By name, because this class won't load without Jedis.
        reflection.registerTypeIfPresent(
                loader,
                "org.springframework.data.redis.connection.jedis.JedisConnectionFactory",
                type -> type.withMethod("isRedisClusterAware", List.of(), ExecutableMode.INVOKE));
        reflection.registerTypeIfPresent(
                loader,
                "dev.ratelimit.internal.servlet.OpenConnections$TomcatSocket",
                type -> type.withConstructor(List.of(), ExecutableMode.INVOKE));
        reflection.registerTypeIfPresent(
                loader,
                "dev.ratelimit.internal.postgres.R2dbcSocketFactory",
                type -> type.withMembers(MemberCategory.INVOKE_PUBLIC_CONSTRUCTORS));
        ifPresent("org.springframework.cloud.gateway.server.mvc.filter.FilterSupplier", loader)
                .forEach(gateway ->
                        reflection.registerType(ServletRouteFilters.class, MemberCategory.INVOKE_DECLARED_METHODS));
        ifPresent(Boot3HealthIndicator.INDICATOR, loader).forEach(indicator -> {
            hints.proxies().registerJdkProxy(indicator);
            reflection.registerType(indicator, MemberCategory.INVOKE_PUBLIC_METHODS);
        });
        Proxies.INTERFACES.stream().flatMap(name -> ifPresent(name, loader)).forEach(type -> {
            hints.proxies().registerJdkProxy(AopProxyUtils.completeJdkProxyInterfaces(type));
            reflection.registerType(type, MemberCategory.INVOKE_PUBLIC_METHODS);
        });
        ifPresent("org.springframework.kafka.annotation.KafkaListener", loader)
                .forEach(kafka ->
                        reflection.registerType(ListenerErrorHandlers.class, MemberCategory.INVOKE_PUBLIC_METHODS));
    }

    private static Stream<Class<?>> ifPresent(String name, @Nullable ClassLoader loader) {
        return ClassUtils.isPresent(name, loader)
                ? Stream.of(ClassUtils.resolveClassName(name, loader))
                : Stream.empty();
    }

    private static void register(Class<?> type, Predicate<String> isWanted, ReflectionHints reflection) {
        reflection.registerType(type);
        ReflectionUtils.doWithFields(type, reflection::registerField, field -> isWanted.test(field.getName()));
        ReflectionUtils.doWithMethods(
                type,
                method -> reflection.registerMethod(method, ExecutableMode.INVOKE),
                method -> isWanted.test(method.getName()));
    }
}
