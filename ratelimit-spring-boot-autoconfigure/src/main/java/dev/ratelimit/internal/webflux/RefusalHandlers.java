package dev.ratelimit.internal.webflux;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.http.Failures;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationContext;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.bind.annotation.ControllerAdvice;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.method.ControllerAdviceBean;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.method.annotation.ExceptionHandlerMethodResolver;
import org.springframework.web.reactive.BindingContext;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/**
 * Gives a refusal to the application's exception handler that names {@link RateLimitExceededException}, and keeps it from
 * handlers that would take any exception.
 *
 * <p>WebFlux picks the first class with any matching handler, and has no hook to change that. So {@link PassOn} stands
 * before the application's advice, and this class then asks WebFlux to search the right class alone. That needs one
 * private method of WebFlux's adapter. {@code WebFluxRefusalsTest} fails if an upgrade changes it.
 */
public final class RefusalHandlers {
    private static final Method HANDLE_EXCEPTION = requireNonNull(ReflectionUtils.findMethod(
            RequestMappingHandlerAdapter.class,
            "handleException",
            ServerWebExchange.class,
            Throwable.class,
            HandlerMethod.class,
            BindingContext.class));

    static {
        ReflectionUtils.makeAccessible(HANDLE_EXCEPTION);
    }

    /** Ends WebFlux's own search. WebFlux passes on the original failure when a handler throws it again. */
    @ControllerAdvice
    @Order(Ordered.HIGHEST_PRECEDENCE)
    public static final class PassOn {
        @ExceptionHandler
        @SuppressWarnings("DoNotCallSuggester") // WebFlux calls it, and throwing is its purpose.
        public void passOn(RateLimitExceededException refusal) {
            throw refusal;
        }
    }

    /** {@code advice} is null if the method is the controller's own. */
    private record Named(@Nullable ControllerAdviceBean advice, Method method) {}

    private final Supplier<List<ControllerAdviceBean>> advice;
    private final Map<Class<?>, Optional<Named>> byController = new ConcurrentHashMap<>();

    RefusalHandlers(ApplicationContext context) {
        this.advice = SingletonSupplier.of(() -> ControllerAdviceBean.findAnnotatedBeans(context));
    }

    /** Whether the exception handler is the one that should answer this controller's refusals. */
    boolean isNamed(HandlerMethod controller, HandlerMethod exceptionHandler) {
        return namedFor(controller)
                .filter(named -> named.method().equals(exceptionHandler.getMethod()))
                .isPresent();
    }

    /** Gives the call of the handler that names the refusal, or null if the controller has none. */
    @Nullable
    Mono<HandlerResult> callNamed(
            HandlerAdapter adapter,
            HandlerMethod controller,
            ServerWebExchange exchange,
            RateLimitExceededException refusal) {
        Named named = namedFor(controller).orElse(null);
        if (named == null || !(adapter instanceof RequestMappingHandlerAdapter)) {
            return null;
        }
        return Mono.defer(() -> {
            ControllerAdviceBean bean = named.advice();
            // WebFlux searches the class of the given handler first.
            HandlerMethod owner = bean == null ? controller : new HandlerMethod(bean.resolveBean(), named.method());
            Object result = ReflectionUtils.invokeMethod(
                    HANDLE_EXCEPTION, adapter, exchange, refusal, owner, new BindingContext());
            return ((Mono<?>) requireNonNull(result)).cast(HandlerResult.class);
        });
    }

    private Optional<Named> namedFor(HandlerMethod controller) {
        return byController.computeIfAbsent(
                controller.getBeanType(),
                type -> Stream.concat(
                                namedIn(type, null),
                                advice.get().stream()
                                        .filter(bean ->
                                                bean.isApplicableToBeanType(type) && bean.getBeanType() != PassOn.class)
                                        .flatMap(bean -> namedIn(bean.getBeanType(), bean)))
                        .findFirst());
    }

    private static Stream<Named> namedIn(@Nullable Class<?> type, @Nullable ControllerAdviceBean bean) {
        return Stream.ofNullable(type)
                .flatMap(present ->
                        Stream.ofNullable(Failures.handlerOfRefusals(new ExceptionHandlerMethodResolver(present))))
                .map(method -> new Named(bean, method));
    }
}
