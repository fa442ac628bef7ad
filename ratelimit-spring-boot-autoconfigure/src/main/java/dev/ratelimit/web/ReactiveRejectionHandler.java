package dev.ratelimit.web;

import dev.ratelimit.Decision;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/**
 * Writes the body of a refusal under WebFlux. Declare one as a bean to replace the problem+json body.
 *
 * <pre>{@code
 * ReactiveRejectionHandler noBody = (exchange, decision) -> exchange.getResponse().setComplete();
 * }</pre>
 */
@FunctionalInterface
public interface ReactiveRejectionHandler {

    /** Called with the status, quota headers, {@code Retry-After} and CORS headers already set. */
    Mono<Void> handle(ServerWebExchange exchange, Decision decision);
}
