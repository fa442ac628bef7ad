package dev.ratelimit.internal.gateway;

import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.webflux.ReactiveOrigins;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.cloud.gateway.filter.GatewayFilter;
import org.springframework.cloud.gateway.filter.GatewayFilterChain;
import org.springframework.cloud.gateway.filter.factory.AbstractGatewayFilterFactory;
import org.springframework.cloud.gateway.support.HasRouteId;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Makes the filter for the WebFlux gateway. When it refuses a route on a refresh, the gateway keeps the old routes. */
public final class ReactiveRouteFilters extends AbstractGatewayFilterFactory<ReactiveRouteFilters.Arguments> {
    private final @Nullable Rulebook rulebook;
    private final @Nullable ReactiveOrigins origins;

    /** What the gateway binds a route's arguments to. */
    public static final class Arguments implements HasRouteId {
        private @Nullable String rule;
        private @Nullable String routeId;

        public @Nullable String getRule() {
            return rule;
        }

        public void setRule(String rule) {
            this.rule = rule;
        }

        @Override
        public @Nullable String getRouteId() {
            return routeId;
        }

        @Override
        public void setRouteId(String routeId) {
            this.routeId = routeId;
        }
    }

    /** Both are null while rate limiting is switched off. */
    public ReactiveRouteFilters(@Nullable Rulebook rulebook, @Nullable ReactiveOrigins origins) {
        super(Arguments.class);
        this.rulebook = rulebook;
        this.origins = origins;
    }

    @Override
    public String name() {
        return RouteRule.FILTER;
    }

    @Override
    public List<String> shortcutFieldOrder() {
        return List.of("rule");
    }

    @Override
    public GatewayFilter apply(Arguments arguments) {
        Rulebook book = rulebook;
        ReactiveOrigins entrance = origins;
        if (book == null || entrance == null) {
            return (exchange, chain) -> chain.filter(exchange);
        }
        String rule = RouteRule.check(arguments.routeId, arguments.rule, book);
        return new RuleFilter(rule, book, entrance);
    }

    /** A class of its own, so that {@link CachedAnswers} can find it among a route's filters. */
    record RuleFilter(String rule, Rulebook rulebook, ReactiveOrigins entrance) implements GatewayFilter {
        @Override
        public Mono<Void> filter(ServerWebExchange exchange, GatewayFilterChain chain) {
            return entrance.passOnRoute(rulebook.lastInForce(rule), exchange, () -> chain.filter(exchange));
        }

        /** The gateway's actuator endpoint shows this. */
        @Override
        public String toString() {
            return "[" + RouteRule.FILTER + " rule = " + rule + "]";
        }
    }
}
