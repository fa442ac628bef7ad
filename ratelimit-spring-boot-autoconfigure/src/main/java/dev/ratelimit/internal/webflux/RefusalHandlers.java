package dev.ratelimit.internal.webflux;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.http.Failures;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.springframework.context.ApplicationContext;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.method.ControllerAdviceBean;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.method.annotation.ExceptionHandlerMethodResolver;

/** Tells whether the exception handler that WebFlux would pick for a refusal names it, or would take anything. */
final class RefusalHandlers {
    private final Supplier<List<ControllerAdviceBean>> advice;
    private final Map<Class<?>, Boolean> byController = new ConcurrentHashMap<>();

    RefusalHandlers(ApplicationContext context) {
        this.advice = SingletonSupplier.of(() -> ControllerAdviceBean.findAnnotatedBeans(context));
    }

    boolean takes(Object handler) {
        return handler instanceof HandlerMethod method
                && byController.computeIfAbsent(method.getBeanType(), this::namesRefusals);
    }

    private boolean namesRefusals(Class<?> controller) {
        return Stream.concat(
                        Stream.of(controller),
                        advice.get().stream()
                                .filter(bean -> bean.isApplicableToBeanType(controller))
                                .flatMap(bean -> Stream.ofNullable(bean.getBeanType())))
                .map(ExceptionHandlerMethodResolver::new)
                .filter(methods -> methods.resolveMethodByExceptionType(RateLimitExceededException.class) != null)
                .limit(1)
                .anyMatch(methods -> Failures.handlerOfRefusals(methods) != null);
    }
}
