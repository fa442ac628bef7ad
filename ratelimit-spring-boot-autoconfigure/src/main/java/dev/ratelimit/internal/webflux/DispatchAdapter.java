package dev.ratelimit.internal.webflux;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.aspect.RunningFutures;
import dev.ratelimit.internal.http.EventStreams;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.http.HttpCaller;
import dev.ratelimit.internal.http.RouteIndex;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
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
import org.springframework.web.reactive.resource.ResourceWebHandler;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.reactive.socket.WebSocketHandler;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/**
 * Stands in front of WebFlux's handler adapters, since WebFlux has no interceptors. It applies the rules that only the
 * dispatch reveals, tells the account when the handler begins, and answers an annotation's refusal.
 */
public final class DispatchAdapter implements HandlerAdapter, Ordered, SmartInitializingSingleton {

    private final ApplicationContext context;
    private final ReactiveOrigins origins;
    private final LimitedMethods methods;
    private final RefusalHandlers named;
    private final Supplier<List<HandlerAdapter>> adapters;
    private final Map<HandlerAdapter, BlockingHandlers> blocking = new ConcurrentHashMap<>();

    public DispatchAdapter(ApplicationContext context, ReactiveOrigins origins, LimitedMethods methods) {
        this.context = context;
        this.origins = origins;
        this.methods = methods;
        this.named = new RefusalHandlers(context);
        this.adapters = SingletonSupplier.of(() -> context.getBeanProvider(HandlerAdapter.class)
                .orderedStream()
                .filter(adapter -> !(adapter instanceof DispatchAdapter))
                .toList());
    }

    /**
     * The adapters are copied at start-up, because that reads classes, which the first request must not do on its event
     * loop.
     */
    @Override
    public void afterSingletonsInstantiated() {
        for (HandlerAdapter adapter : adapters.get()) {
            if (adapter instanceof RequestMappingHandlerAdapter usual) {
                blocking.put(usual, BlockingHandlers.beside(usual, context));
            }
        }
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
            ReactiveOrigin origin = origins.advance(FilterStage.AT_HANDLER, exchange, reactorContext);
            HttpCaller.Handler found = HandlerLookup.read(exchange);
            origin.account()
                    .reached(() -> HttpCaller.routeKey(
                            exchange.getRequest().getMethod().name(), found.pattern(), found.gatewayRoute()));
            List<RouteIndex.Match> missed = missed(exchange.getRequest(), handler, found.pattern(), origin);
            Dispatch dispatch = new Dispatch(
                    exchange, handler, requireNonNull(adapterOf(handler)), origin, origins.refusals(), named);
            return missed.isEmpty()
                    ? begin(dispatch, found)
                    : origin.pass(FilterStage.AT_HANDLER, missed, entry -> begin(dispatch, found));
        });
    }

    private Mono<HandlerResult> begin(Dispatch dispatch, HttpCaller.Handler found) {
        HandlerAdapter adapter = dispatch.ownAdapter();
        Account account = dispatch.origin().account();
        if (!(dispatch.handler() instanceof HandlerMethod method)) {
            if (found.gatewayRoute() != null) {
                // The route's filters may still refuse the request.
                account.proxied();
                return dispatch.through(adapter).switchIfEmpty(Mono.defer(dispatch::endRoute));
            }
            // The handler of static files takes every path that no other has, so only its answer tells whether it
            // serves any.
            if (!(dispatch.handler() instanceof ResourceWebHandler)) {
                account.began();
            }
            return dispatch.through(adapter);
        }
        boolean isLimited = methods.isLimited(method.getMethod(), method.getBeanType());
        if (!isLimited) {
            account.began();
        }
        // A handler without an annotation needs our scheduler only if the request has slots to keep while the handler
        // runs.
        BlockingHandlers threads = isLimited || account.holdsSlots() ? blocking.get(adapter) : null;
        dispatch.origin().blockingHandler = method;
        return dispatch.through(threads != null && threads.blocks().test(method) ? threads.copy() : adapter);
    }

    private static List<RouteIndex.Match> missed(
            ServerHttpRequest request, Object handler, @Nullable String pattern, ReactiveOrigin origin) {
        String method = request.getMethod().name();
        String uri = request.getPath().value();
        boolean isActuators = handler instanceof HandlerMethod own
                && own.getBeanType().getName().startsWith("org.springframework.boot.");
        return isActuators ? List.of() : origin.missedAt(pattern, method, uri, () -> ReactivePath.of(request), false);
    }

    /** One call of a handler, and what is made of its failures. */
    private record Dispatch(
            ServerWebExchange exchange,
            Object handler,
            HandlerAdapter ownAdapter,
            ReactiveOrigin origin,
            ReactiveRefusals refusals,
            RefusalHandlers named) {
        Mono<HandlerResult> through(HandlerAdapter adapter) {
            Object toRun = handler instanceof WebSocketHandler socket && origin.eventLoop() == null
                    ? SlotHoldingSocket.around(socket, origin.account())
                    : handler;
            return adapter.handle(exchange, toRun)
                    .flatMap(this::follow)
                    .onErrorResume(failure -> answer(failure, null));
        }

        Mono<HandlerResult> endRoute() {
            Decision refusal = origin.routeRefusal;
            return refusal == null || exchange.getResponse().isCommitted()
                    ? Mono.empty()
                    : refusals.write(exchange, origin, refusal);
        }

        private Mono<HandlerResult> follow(HandlerResult result) {
            origin.endBlockingWork();
            boolean threw = handler instanceof HandlerMethod own
                    && result.getHandler() instanceof HandlerMethod answering
                    && !answering.getMethod().equals(own.getMethod());
            if (!threw) {
                if (origin.holdsAdaptivePermits() && EventStreams.areReturnedBy(handler)) {
                    origin.releaseAdaptivePermits();
                }
                DispatchExceptionHandler usual = result.getExceptionHandler();
                return Mono.just(keepingSlots(result).setExceptionHandler((same, failure) -> answer(failure, usual)));
            }
            // A plain method has thrown, and an exception handler that comes before ours has answered already.
            origin.markFailed(HttpStatus.OK.value());
            RateLimitExceededException refusal = origin.lastRefusal;
            if (refusal == null || exchange.getResponse().isCommitted()) {
                return Mono.just(result);
            }
            if (!named.isNamed((HandlerMethod) handler, (HandlerMethod) result.getHandler())) {
                return answer(refusal, null);
            }
            HttpStatusCode chosen = exchange.getResponse().getStatusCode();
            return refusals.prepare(exchange, origin, refusal.getDecision()).then(Mono.fromSupplier(() -> {
                if (chosen != null && !chosen.isSameCodeAs(HttpStatus.OK)) {
                    exchange.getResponse().setStatusCode(chosen);
                }
                return result;
            }));
        }

        private HandlerResult keepingSlots(HandlerResult result) {
            Object value = result.getReturnValue();
            return value == null || RunningFutures.in(value) == null
                    ? result
                    : new HandlerResult(
                            result.getHandler(),
                            RunningFutures.keepingSlots(value, origin.account()),
                            result.getReturnTypeSource(),
                            result.getBindingContext());
        }

        private Mono<HandlerResult> answer(Throwable failure, @Nullable DispatchExceptionHandler usual) {
            origin.endBlockingWork();
            RateLimitExceededException refusal = Failures.refusalIn(failure);
            if (refusal == null || exchange.getResponse().isCommitted()) {
                // An exception is a failure, whatever status a handler turns it into.
                origin.threw(failure, HttpStatus.OK.value());
                return usual == null ? Mono.error(failure) : usual.handleError(exchange, failure);
            }
            Decision decision = refusal.getDecision();
            Mono<HandlerResult> handled = handler instanceof HandlerMethod controller
                    ? named.callNamed(ownAdapter, controller, exchange, refusal)
                    : null;
            return handled == null
                    ? refusals.write(exchange, origin, decision)
                    : refusals.prepare(exchange, origin, decision).then(handled);
        }
    }
}
