package dev.ratelimit.internal.gateway;

import org.reactivestreams.Publisher;
import org.springframework.cloud.gateway.filter.GatewayFilter;
import org.springframework.cloud.gateway.filter.GatewayFilterChain;
import org.springframework.cloud.gateway.filter.GlobalFilter;
import org.springframework.cloud.gateway.filter.NettyWriteResponseFilter;
import org.springframework.cloud.gateway.filter.OrderedGatewayFilter;
import org.springframework.cloud.gateway.route.Route;
import org.springframework.cloud.gateway.support.ServerWebExchangeUtils;
import org.springframework.core.Ordered;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.http.server.reactive.ServerHttpResponseDecorator;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/**
 * Applies a route's rules to an answer from the WebFlux gateway's {@code LocalResponseCache}.
 *
 * <p>The cache runs before all of a route's filters, and skips them on a hit. Moving {@code RateLimited} in front of it
 * would also move it in front of {@code Retry} and of filters that set the key's header. So one global filter stands on
 * each side of the cache, and a body that is written before the second has been reached must come from the cache.
 */
public final class CachedAnswers {
    private static final String MISSED = CachedAnswers.class.getName();
    // The route's cache and the global one have the two orders between these.
    private static final int BEFORE_CACHE = NettyWriteResponseFilter.WRITE_RESPONSE_FILTER_ORDER - 4;
    private static final int AFTER_CACHE = NettyWriteResponseFilter.WRITE_RESPONSE_FILTER_ORDER - 1;

    private CachedAnswers() {}

    /** Has the route's rules decide before a cached body is written. */
    public static final class BeforeCache implements GlobalFilter, Ordered {
        @Override
        public int getOrder() {
            return BEFORE_CACHE;
        }

        @Override
        public Mono<Void> filter(ServerWebExchange exchange, GatewayFilterChain chain) {
            ServerHttpResponse limited = new ServerHttpResponseDecorator(exchange.getResponse()) {
                @Override
                public Mono<Void> writeWith(Publisher<? extends DataBuffer> body) {
                    return exchange.getAttribute(MISSED) != null
                            ? super.writeWith(body)
                            : withRules(exchange, allowed -> getDelegate().writeWith(body));
                }
            };
            return chain.filter(exchange.mutate().response(limited).build());
        }
    }

    /** Notes that the request goes on to the route's own filters. */
    public static final class AfterCache implements GlobalFilter, Ordered {
        @Override
        public int getOrder() {
            return AFTER_CACHE;
        }

        @Override
        public Mono<Void> filter(ServerWebExchange exchange, GatewayFilterChain chain) {
            exchange.getAttributes().put(MISSED, true);
            return chain.filter(exchange);
        }
    }

    private static Mono<Void> withRules(ServerWebExchange exchange, GatewayFilterChain write) {
        Route route = exchange.getRequiredAttribute(ServerWebExchangeUtils.GATEWAY_ROUTE_ATTR);
        GatewayFilterChain chain = write;
        for (int i = route.getFilters().size() - 1; i >= 0; i--) {
            GatewayFilter filter = route.getFilters().get(i);
            if (filter instanceof OrderedGatewayFilter ordered
                    && ordered.getDelegate() instanceof ReactiveRouteFilters.RuleFilter) {
                GatewayFilterChain rest = chain;
                chain = same -> filter.filter(same, rest);
            }
        }
        return chain.filter(exchange);
    }
}
