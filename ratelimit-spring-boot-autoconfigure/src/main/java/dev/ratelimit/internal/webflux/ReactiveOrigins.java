package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.http.QuotaHeaders;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.web.server.ServerWebExchange;
import reactor.util.context.ContextView;

/** Presents WebFlux requests as origins. */
public record ReactiveOrigins(
        Account.Opener accounts,
        ClientAddresses addresses,
        QuotaHeaders headers,
        BeanFactory beans,
        HandlerLookup handlers) {
    private static final String ATTRIBUTE = ReactiveOrigin.class.getName();

    /** Opens the request's origin. With {@code isWatched}, the caller promises to report the request's end. */
    ReactiveOrigin open(ServerWebExchange exchange, ContextView context, boolean isWatched) {
        Arrival recorded = context.getOrDefault(Arrival.class, null);
        Arrival arrival = recorded != null ? recorded : Arrival.of(exchange.getRequest(), addresses.headerName());
        ReactiveOrigin origin = new ReactiveOrigin(this, accounts.ofRequest(isWatched), arrival, exchange, context);
        exchange.getAttributes().put(ATTRIBUTE, origin);
        return origin;
    }

    ReactiveOrigin advance(FilterStage stage, ServerWebExchange exchange, ContextView context) {
        ReactiveOrigin origin = exchange.getAttribute(ATTRIBUTE);
        return (origin != null ? origin : open(exchange, context, false)).advance(stage, exchange, context);
    }
}
