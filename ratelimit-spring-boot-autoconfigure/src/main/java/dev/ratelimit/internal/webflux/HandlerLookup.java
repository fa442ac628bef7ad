package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.http.HttpCaller;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.cloud.gateway.filter.WeightCalculatorWebFilter;
import org.springframework.cloud.gateway.support.ServerWebExchangeUtils;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.http.server.reactive.ServerHttpResponseDecorator;
import org.springframework.util.ClassUtils;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.reactive.HandlerMapping;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Asks WebFlux which handler a request would reach, before it has been dispatched. */
public final class HandlerLookup {
    private static final boolean GATEWAY =
            ClassUtils.isPresent("org.springframework.cloud.gateway.route.Route", HandlerLookup.class.getClassLoader());

    private final Supplier<List<HandlerMapping>> mappings;
    private final Supplier<List<WebFilter>> weights;

    public HandlerLookup(BeanFactory beans) {
        this.mappings = SingletonSupplier.of(() ->
                beans.getBeanProvider(HandlerMapping.class).orderedStream().toList());
        this.weights = SingletonSupplier.of(() -> GATEWAY ? Gateway.weightsOf(beans) : List.of());
    }

    /** The handler that the dispatcher will find. */
    Mono<HttpCaller.Handler> handlerOf(ServerWebExchange exchange) {
        // A mapping gives no handler for a foreign origin.
        ServerHttpRequest sameOrigin = exchange.getRequest().getHeaders().getOrigin() == null
                ? exchange.getRequest()
                : new ServerHttpRequestDecorator(exchange.getRequest()) {
                    @Override
                    public HttpHeaders getHeaders() {
                        HttpHeaders others = new HttpHeaders();
                        HeaderLines.copy(super.getHeaders())
                                .forEach((name, values) -> values.forEach(value -> others.add(name, value)));
                        others.setOrigin(null);
                        return others;
                    }
                };
        return find(exchange.mutate()
                        .request(sameOrigin)
                        .response(new HeadersOnly(exchange.getResponse(), new HttpHeaders()))
                        .build())
                .map(handler -> read(exchange));
    }

    /** As a side effect, the mapping that takes the request applies its CORS settings. */
    Mono<Object> find(ServerWebExchange exchange) {
        return Flux.fromIterable(weights.get())
                .concatMap(filter -> Gateway.drawWeightedRoutes(filter, exchange))
                .thenMany(Flux.fromIterable(mappings.get()))
                .concatMap(mapping -> mapping.getHandler(exchange))
                .next()
                .onErrorComplete();
    }

    /** The handler that was last found. */
    static HttpCaller.Handler read(ServerWebExchange exchange) {
        HttpCaller.Handler ofGateway = GATEWAY ? Gateway.routeOf(exchange) : null;
        Object pattern = exchange.getAttribute(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE);
        Map<?, ?> variables = exchange.getAttributeOrDefault(HandlerMapping.URI_TEMPLATE_VARIABLES_ATTRIBUTE, Map.of());
        return ofGateway != null ? ofGateway : new HttpCaller.Handler(Objects.toString(pattern, null), variables, null);
    }

    /** A CORS processor answers a foreign origin with a 403 of its own, which must not reach the client from here. */
    static final class HeadersOnly extends ServerHttpResponseDecorator {
        private final HttpHeaders headers;

        HeadersOnly(ServerHttpResponse response, HttpHeaders headers) {
            super(response);
            this.headers = headers;
        }

        @Override
        public HttpHeaders getHeaders() {
            return headers;
        }

        @Override
        public boolean setStatusCode(@Nullable HttpStatusCode status) {
            return true;
        }

        @Override
        public Mono<Void> setComplete() {
            return Mono.empty();
        }
    }

    private static final class Gateway {
        /**
         * Keeps the first route that was drawn for each group of weighted routes. The gateway draws again after our
         * filters, and must come to the route that was counted.
         */
        @SuppressWarnings("serial") // It lives as long as its request.
        private static final class FirstDraw extends ConcurrentHashMap<String, String> {
            @Override
            public String put(String group, String route) {
                return computeIfAbsent(group, same -> route);
            }
        }

        static List<WebFilter> weightsOf(BeanFactory beans) {
            return List.copyOf(beans.getBeanProvider(WeightCalculatorWebFilter.class).stream()
                    .toList());
        }

        /** Has the gateway choose among its weighted routes early, because none of them matches until it has chosen. */
        static Mono<Void> drawWeightedRoutes(WebFilter weights, ServerWebExchange exchange) {
            return exchange.getAttributes().putIfAbsent(ServerWebExchangeUtils.WEIGHT_ATTR, new FirstDraw()) == null
                    ? weights.filter(exchange, drawn -> Mono.empty())
                    : Mono.empty();
        }

        static HttpCaller.@Nullable Handler routeOf(ServerWebExchange exchange) {
            org.springframework.cloud.gateway.route.Route route =
                    exchange.getAttribute(ServerWebExchangeUtils.GATEWAY_ROUTE_ATTR);
            return route == null
                    ? null
                    : new HttpCaller.Handler(
                            null, ServerWebExchangeUtils.getUriTemplateVariables(exchange), route.getId());
        }
    }
}
