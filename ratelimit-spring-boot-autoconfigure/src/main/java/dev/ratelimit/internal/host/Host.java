package dev.ratelimit.internal.host;

import java.time.Duration;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.ApplicationContext;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;
import org.springframework.util.function.SingletonSupplier;

/** Tells what the application has, without loading a class that it may lack. */
public final class Host {
    public static final boolean HAS_WEB =
            ClassUtils.isPresent("org.springframework.web.util.pattern.PathPattern", Host.class.getClassLoader());

    /** It exists only where WebFlux serves the requests. */
    public static final String WEBFLUX_BEAN = "rateLimitReactiveOrigins";

    private static final Duration DEFAULT_SHUTDOWN_TIME = Duration.ofSeconds(30);

    private Host() {}

    public static boolean hasBean(ApplicationContext context, String type) {
        ClassLoader loader = context.getClassLoader();
        return ClassUtils.isPresent(type, loader)
                && context.getBeanNamesForType(ClassUtils.resolveClassName(type, loader), true, false).length > 0;
    }

    public static Duration shutdownTime(Environment environment) {
        return Binder.get(environment)
                .bind("spring.lifecycle.timeout-per-shutdown-phase", Duration.class)
                .orElseGet(() -> DEFAULT_SHUTDOWN_TIME);
    }

    /** Looks a resolver up at its first use, since it may itself depend on limited beans. */
    public static <T> Supplier<@Nullable T> atFirstCall(ObjectProvider<T> resolver) {
        Supplier<Optional<T>> once = SingletonSupplier.of(() -> Optional.ofNullable(resolver.getIfAvailable()));
        return () -> once.get().orElse(null);
    }
}
