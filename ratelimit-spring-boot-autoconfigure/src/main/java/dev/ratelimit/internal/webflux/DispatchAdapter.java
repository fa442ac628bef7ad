package dev.ratelimit.internal.webflux;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Stage;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.http.HttpCaller;
import dev.ratelimit.internal.http.RouteIndex;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.context.ApplicationContext;
import org.springframework.core.Ordered;
import org.springframework.http.HttpStatus;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.DispatchExceptionHandler;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/**
 * Stands in front of WebFlux's handler adapters, since WebFlux has no interceptors. It applies the rules that only the
 * dispatch reveals, tells the account when the handler begins, and answers an annotation's refusal.
 */
public final class DispatchAdapter implements HandlerAdapter, Ordered, SmartInitializingSingleton {
    static final String DISPATCHED = DispatchAdapter.class.getName();

    private static final String ACTUATOR_PACKAGES = "org.springframework.boot.";

    private final ApplicationContext context;

    private final ReactiveRules rules;
    private final ReactiveRefusals refusals;
    private final Predicate<HandlerMethod> isAnnotated;
    private final BlockingHandlers blocking;
    private final Supplier<List<HandlerAdapter>> adapters;
    private final RefusalHandlers named;

    public DispatchAdapter(
            ApplicationContext context,
            ReactiveRules rules,
            Predicate<HandlerMethod> isAnnotated,
            BlockingHandlers blocking) {
        this.context = context;

        this.rules = rules;
        this.refusals = rules.refusals();
        this.isAnnotated = isAnnotated;
        this.blocking = blocking;
        this.adapters = SingletonSupplier.of(this::otherAdapters);
        this.named = new RefusalHandlers(context);
    }

    private List<HandlerAdapter> otherAdapters() {
        return context.getBeanProvider(HandlerAdapter.class)
                .orderedStream()
                .filter(adapter -> !(adapter instanceof DispatchAdapter))
                .toList();
    }

    @Override
    public void afterSingletonsInstantiated() {
        adapters.get().forEach(blocking::prepare);
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    @Override
    public boolean supports(Object handler) {
        return adapterOf(handler) != null;
    }

    private @Nullable HandlerAdapter adapterOf(Object handler) {
        for (HandlerAdapter adapter : adapters.get()) {
            if (adapter.supports(handler)) {
                return adapter;
            }
        }
        return null;
    }

    @Override
    public Mono<HandlerResult> handle(ServerWebExchange exchange, Object handler) {
        return Mono.deferContextual(reactorContext -> {
            exchange.getAttributes().put(DISPATCHED, true);
            ReactiveOrigin origin = rules.origins().advance(Stage.AT_HANDLER, exchange, reactorContext);
            HttpCaller.Handler found = HandlerLookup.read(exchange);
            List<RouteIndex.Match> missed = missed(exchange.getRequest(), handler, found, origin);
            return missed.isEmpty()
                    ? dispatch(exchange, handler, found, origin)
                    : rules.pass(
                            Stage.AT_HANDLER,
                            missed,
                            exchange,
                            origin,
                            entry -> dispatch(exchange, handler, found, origin));
        });
    }

    private Mono<HandlerResult> dispatch(
            ServerWebExchange exchange, Object handler, HttpCaller.Handler found, ReactiveOrigin origin) {
        HandlerAdapter adapter = requireNonNull(adapterOf(handler));
        boolean mayYetRefuse = found.gatewayRoute() != null;
        if (handler instanceof HandlerMethod method) {
            mayYetRefuse = isAnnotated.test(method);
            adapter = blocking.adapterFor(method, mayYetRefuse, adapter, origin);
        }
        if (!mayYetRefuse) {
            origin.account().began();
        }
        Mono<HandlerResult> handled = adapter.handle(exchange, handler)
                .flatMap(result -> follow(result, handler, exchange, origin))
                .onErrorResume(failure -> answer(failure, null, handler, exchange, origin));
        return found.gatewayRoute() == null || handler instanceof HandlerMethod
                ? handled
                : handled.switchIfEmpty(Mono.defer(() -> {
                    Decision refusal = origin.routeRefusal;
                    return refusal == null || exchange.getResponse().isCommitted()
                            ? Mono.empty()
                            : refusals.write(exchange, origin, refusal).then(Mono.empty());
                }));
    }

    private static List<RouteIndex.Match> missed(
            ServerHttpRequest request, Object handler, HttpCaller.Handler found, ReactiveOrigin origin) {
        String method = request.getMethod().name();
        String uri = request.getPath().value();
        return origin.isPlainAt(found.pattern(), method, uri)
                        || (handler instanceof HandlerMethod own
                                && own.getBeanType().getName().startsWith(ACTUATOR_PACKAGES))
                ? List.of()
                : origin.missedAt(found.pattern(), method, uri, () -> ReactivePaths.of(request), false);
    }

    private Mono<HandlerResult> follow(
            HandlerResult result, Object handler, ServerWebExchange exchange, ReactiveOrigin origin) {
        origin.endBlockingWork();
        boolean threw = handler instanceof HandlerMethod own
                && result.getHandler() instanceof HandlerMethod answering
                && !answering.getMethod().equals(own.getMethod());
        if (!threw) {
            DispatchExceptionHandler usual = result.getExceptionHandler();
            return Mono.just(
                    result.setExceptionHandler((same, failure) -> answer(failure, usual, handler, exchange, origin)));
        }
        // WebFlux has put what a plain method threw to the application's exception handlers already.
        origin.markFailed(HttpStatus.OK.value());
        RateLimitExceededException refusal = origin.lastRefusal;
        if (refusal == null || exchange.getResponse().isCommitted()) {
            return Mono.just(result);
        }
        HttpStatusCode chosen = exchange.getResponse().getStatusCode();
        return answer(
                refusal,
                (same, failure) -> {
                    if (chosen != null && !chosen.isSameCodeAs(HttpStatus.OK)) {
                        exchange.getResponse().setStatusCode(chosen);
                    }
                    return Mono.just(result);
                },
                handler,
                exchange,
                origin);
    }

    private Mono<HandlerResult> answer(
            Throwable failure,
            @Nullable DispatchExceptionHandler usual,
            Object handler,
            ServerWebExchange exchange,
            ReactiveOrigin origin) {
        origin.endBlockingWork();
        RateLimitExceededException refusal = Failures.refusalIn(failure);
        if (refusal == null || exchange.getResponse().isCommitted()) {
            // An exception is a failure, whatever status a handler turns it into.
            origin.threw(failure, HttpStatus.OK.value());
            return usual == null ? Mono.error(failure) : usual.handleError(exchange, failure);
        }
        if (usual != null && named.takes(handler)) {
            return refusals.prepare(exchange, origin, refusal.getDecision())
                    .then(Mono.defer(() -> usual.handleError(exchange, refusal)));
        }
        return refusals.write(exchange, origin, refusal.getDecision()).then(Mono.empty());
    }
}
