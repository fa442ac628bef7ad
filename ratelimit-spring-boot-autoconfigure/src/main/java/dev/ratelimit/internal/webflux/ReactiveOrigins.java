package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.http.ProblemBody;
import dev.ratelimit.internal.http.QuotaHeaders;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.origin.ObservationTrace;
import dev.ratelimit.internal.rulebook.ActiveRule;
import java.util.function.Supplier;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.http.HttpStatus;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;
import reactor.util.context.ContextView;

/** Opens and finds the origins of WebFlux requests, and holds what they all share. */
public record ReactiveOrigins(
        Account.Opener accounts,
        RouteRules rules,
        ClientAddresses addresses,
        QuotaHeaders headers,
        ReactiveRefusals refusals,
        BeanFactory beans,
        HandlerLookup handlers) {
    private static final String ATTRIBUTE = ReactiveOrigin.class.getName();
    // The key of ObservationThreadLocalAccessor, which loads only beside an optional library.
    private static final String OBSERVATION = "micrometer.observation";

    /** Opens the request's origin. With {@code isWatched}, the caller promises to report the request's end. */
    ReactiveOrigin open(ServerWebExchange exchange, ContextView context, boolean isWatched) {
        Arrival recorded = context.getOrDefault(Arrival.class, null);
        Arrival arrival = recorded != null ? recorded : Arrival.of(exchange.getRequest(), addresses.headerName());
        ReactiveOrigin origin = new ReactiveOrigin(this, accounts.ofRequest(isWatched), arrival, exchange, context);
        exchange.getAttributes().put(ATTRIBUTE, origin);
        origin.account().traceIn(ObservationTrace.of(context.getOrDefault(OBSERVATION, null)));
        return origin;
    }

    ReactiveOrigin advance(FilterStage stage, ServerWebExchange exchange, ContextView context) {
        ReactiveOrigin origin = exchange.getAttribute(ATTRIBUTE);
        return (origin != null ? origin : open(exchange, context, false)).advance(stage, exchange, context);
    }

    /** Applies the rule that a gateway's route names. */
    public Mono<Void> passOnRoute(ActiveRule rule, ServerWebExchange exchange, Supplier<Mono<Void>> next) {
        return Mono.deferContextual(context -> {
            ReactiveOrigin origin = advance(FilterStage.ON_GATEWAY_ROUTE, exchange, context);
            return origin.enter(FilterStage.ON_GATEWAY_ROUTE, RouteIndex.Match.ofRoute(rule.rule()))
                    .flatMap(entry -> {
                        if (!entry.isAllowed() || origin.routeRefusal != null) {
                            HttpStatus status = entry.isAllowed() ? HttpStatus.OK : ProblemBody.statusOf(entry);
                            exchange.getResponse().setStatusCode(status);
                        }
                        origin.routeRefusal = entry.isAllowed() ? null : entry;
                        if (!entry.isAllowed()) {
                            return Mono.empty();
                        }
                        origin.admitted(entry);
                        return next.get();
                    });
        });
    }
}
