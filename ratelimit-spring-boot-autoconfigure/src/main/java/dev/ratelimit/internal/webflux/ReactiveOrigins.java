package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.account.Accounts;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.http.ForwardedHeader;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.web.server.ServerWebExchange;
import reactor.util.context.ContextView;

/** Presents WebFlux requests as origins. */
public final class ReactiveOrigins {
    private static final String ATTRIBUTE = ReactiveOrigin.class.getName();

    private final Accounts accounts;
    private final ClientAddresses addresses;
    private final ForwardedHeader forwardedHeader;
    private final BeanFactory beans;
    private final HandlerLookup handlers;

    public ReactiveOrigins(
            Accounts accounts, ClientAddresses addresses, ForwardedHeader forwardedHeader, BeanFactory beans) {
        this.accounts = accounts;
        this.addresses = addresses;
        this.forwardedHeader = forwardedHeader;
        this.beans = beans;
        this.handlers = new HandlerLookup(beans);
    }

    /** {@code awaitsEnd} promises that the request's end is reported. */
    ReactiveOrigin open(ServerWebExchange exchange, ContextView context, boolean awaitsEnd) {
        Arrival arrival = context.<Arrival>getOrEmpty(Arrival.class)
                .orElseGet(() -> Arrival.of(exchange.getRequest(), forwardedHeader));
        ReactiveOrigin origin =
                new ReactiveOrigin(accounts.ofRequest(awaitsEnd), arrival, callerOf(exchange, context, arrival));
        exchange.getAttributes().put(ATTRIBUTE, origin);
        return origin;
    }

    /** The request has come further, where it may have a login, another path or a handler. */
    ReactiveOrigin advance(ServerWebExchange exchange, ContextView context) {
        ReactiveOrigin origin = exchange.getAttribute(ATTRIBUTE);
        if (origin == null) {
            return open(exchange, context, false);
        }
        origin.advance(callerOf(exchange, context, origin.arrival()));
        return origin;
    }

    private ReactiveCaller callerOf(ServerWebExchange exchange, ContextView context, Arrival arrival) {
        return new ReactiveCaller(exchange, context, arrival, addresses, handlers, beans);
    }
}
