package dev.ratelimit.autoconfigure;

import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.aot.hint.ExecutableMode;
import org.springframework.aot.hint.ReflectionHints;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.aot.hint.RuntimeHintsRegistrar;
import org.springframework.boot.context.properties.bind.BindableRuntimeHintsRegistrar;

final class RateLimitHints implements RuntimeHintsRegistrar {
    @Override
    public void registerHints(RuntimeHints hints, @Nullable ClassLoader classLoader) {
        hints.resources()
                .registerPattern("dev/ratelimit/lua/*.lua")
                .registerPattern("dev/ratelimit/postgres/*.sql")
                .registerPattern("dev/ratelimit/page/*");
        BindableRuntimeHintsRegistrar.forTypes(RateLimitProperties.class, RuleProperties.class)
                .registerHints(hints, classLoader);
        ReflectionHints reflection = hints.reflection();
        reflection.registerTypeIfPresent(
                classLoader,
                "org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerAdapter",
                type -> type.withField("scheduler").withField("blockingMethodPredicate"));
        reflection.registerTypeIfPresent(
                classLoader,
                "reactor.core.publisher.MonoPublishOn$PublishOnSubscriber",
                type -> type.withField("value"));
        reflection.registerTypeIfPresent(
                classLoader,
                "dev.ratelimit.internal.servlet.OpenConnections$TomcatSocket",
                type -> type.withConstructor(List.of(), ExecutableMode.INVOKE));
        reflection.registerTypeIfPresent(
                classLoader,
                "org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory",
                type -> type.withField("configuration"));
        reflection.registerTypeIfPresent(
                classLoader, "org.apache.catalina.core.StandardPipeline", type -> type.withField("first"));
    }
}
