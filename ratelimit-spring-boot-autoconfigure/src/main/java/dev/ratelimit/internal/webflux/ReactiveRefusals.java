package dev.ratelimit.internal.webflux;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.http.ProblemBody;
import dev.ratelimit.internal.http.QuotaHeaders;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.web.ReactiveRejectionHandler;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.cors.reactive.CorsWebFilter;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** The one writer of refusals under WebFlux. */
public final class ReactiveRefusals {

    private final Supplier<List<CorsWebFilter>> corsFilters;
    private final Supplier<ReactiveRejectionHandler> body;

    public ReactiveRefusals(BeanFactory beans) {
        this.corsFilters = SingletonSupplier.of(
                () -> beans.getBeanProvider(CorsWebFilter.class).orderedStream().toList());
        this.body = SingletonSupplier.of(() -> beans.getBeanProvider(ReactiveRejectionHandler.class)
                .getIfAvailable(() -> ReactiveRefusals::writeProblem));
    }

    private static Mono<Void> writeProblem(ServerWebExchange exchange, Decision decision) {
        ServerHttpResponse response = exchange.getResponse();
        byte[] problem = ProblemBody.of(decision);
        response.getHeaders().set(HttpHeaders.CONTENT_TYPE, ProblemBody.CONTENT_TYPE);
        response.getHeaders().setContentLength(problem.length);
        return response.writeWith(Mono.just(response.bufferFactory().wrap(problem)));
    }

    /** Writes the refusal. The result is always empty, so that it can stand in for a stream of any type. */
    <T> Mono<T> write(ServerWebExchange exchange, ReactiveOrigin origin, Decision decision) {
        Mono<Void> written = Mono.defer(() -> body.get().handle(exchange, decision));
        return prepare(exchange, origin, decision).then(written).then(Mono.empty());
    }

    /** Reports the refusal to the account, and sets the response's status and headers. */
    Mono<Void> prepare(ServerWebExchange exchange, ReactiveOrigin origin, Decision decision) {
        Account account = origin.account();
        QuotaHeaders headers = origin.origins.headers();
        CompletableFuture<?> refunded = account.refused();
        Mono<?> stored = refunded.isDone() || !account.waitsForStore()
                ? Mono.empty()
                : Mono.fromFuture(refunded.thenRunAsync(() -> {}, EventLoops.likeCurrent(origin)), true);
        return stored.then(nameHandler(exchange, origin))
                .then(Mono.defer(() -> applyCors(exchange, origin.origins)))
                .then(Mono.fromRunnable(() -> {
                    HttpHeaders written = exchange.getResponse().getHeaders();
                    HeaderLines.removeIf(written, headers::isOutdatedByRefusal);
                    origin.markRefused();
                    int status = headers.refuse(decision, account.quotas(decision.getQuotas()), written::set);
                    exchange.getResponse().setStatusCode(HttpStatusCode.valueOf(status));
                }));
    }

    /** WebFlux gives the observation its pattern when a mapping takes the request, which a filter's refusal never comes to. */
    private static Mono<?> nameHandler(ServerWebExchange exchange, ReactiveOrigin origin) {
        return origin.account().isTraced() && !origin.isDispatched()
                ? origin.origins.handlers().handlerOf(exchange)
                : Mono.empty();
    }

    /** The refusal may have come before whatever would have added the application's CORS headers. */
    private Mono<?> applyCors(ServerWebExchange exchange, ReactiveOrigins origins) {
        HttpHeaders written = exchange.getResponse().getHeaders();
        if (exchange.getRequest().getHeaders().getOrigin() == null || written.getAccessControlAllowOrigin() != null) {
            return Mono.empty();
        }
        ServerWebExchange headersOnly = exchange.mutate()
                .response(new HandlerLookup.HeadersOnly(exchange.getResponse(), written))
                .build();
        return Flux.fromIterable(corsFilters.get())
                .concatWith(ReactiveLogins.filtersFor(exchange, origins.beans()).ofType(CorsWebFilter.class))
                .concatMap(filter -> filter.filter(headersOnly, same -> Mono.empty()))
                .then(origins.handlers().find(headersOnly));
    }
}
