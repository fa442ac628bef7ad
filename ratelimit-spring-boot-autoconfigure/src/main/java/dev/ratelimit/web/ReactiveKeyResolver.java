package dev.ratelimit.web;

import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/**
 * Names the caller or the plan of a WebFlux request. Refer to the bean as {@code bean:NAME}.
 *
 * <pre>{@code
 * ReactiveKeyResolver tenant = exchange -> exchange.getPrincipal().map(Principal::getName);
 * }</pre>
 */
@FunctionalInterface
public interface ReactiveKeyResolver {

    /** Gives the value, or nothing if the request has none. Runs after Spring Security, and never on an event loop. */
    Mono<String> resolve(ServerWebExchange exchange);
}
