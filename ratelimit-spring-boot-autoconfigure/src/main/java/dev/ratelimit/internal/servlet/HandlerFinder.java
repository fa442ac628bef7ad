package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.http.HttpCaller;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.cors.CorsConfiguration;
import org.springframework.web.cors.CorsConfigurationSource;
import org.springframework.web.servlet.HandlerExecutionChain;
import org.springframework.web.servlet.HandlerMapping;
import org.springframework.web.servlet.function.HandlerFunction;
import org.springframework.web.util.ServletRequestPathUtils;

/** Asks Spring MVC which handler a request would reach, before it has been dispatched. */
public final class HandlerFinder {

    private static final Log LOG = LogFactory.getLog(HandlerFinder.class);
    private static final Found NOTHING = new Found(HttpCaller.Handler.NONE, null);
    // These are Spring Cloud Gateway's attributes. It sets the route's id while it tries a route, and again when that
    // route's filters run.

    private static final String GATEWAY_ROUTE = "GatewayServerMvc.gatewayRouteId";
    private static final String GATEWAY_ATTRIBUTES = "GatewayServerMvc.gatewayAttributes";

    record Found(HttpCaller.Handler handler, @Nullable CorsConfiguration cors) {}

    private final Supplier<List<HandlerMapping>> mappings;

    public HandlerFinder(BeanFactory beans) {
        this.mappings = SingletonSupplier.of(() ->
                beans.getBeanProvider(HandlerMapping.class).orderedStream().toList());
    }

    /** The handler that the dispatcher has found, or before the dispatch the one that it will find. */
    HttpCaller.Handler handlerOf(HttpServletRequest request) {
        boolean known = isBoundForGateway(request)
                ? gatewayRouteOf(request) != null
                : request.getAttribute(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE) != null;
        return known ? read(request) : find(request).handler();
    }

    static boolean isBoundForGateway(HttpServletRequest request) {
        return request.getAttribute(GATEWAY_ATTRIBUTES) != null
                && request.getAttribute(HandlerMapping.BEST_MATCHING_HANDLER_ATTRIBUTE) instanceof HandlerFunction;
    }

    static @Nullable String gatewayRouteOf(HttpServletRequest request) {
        return request.getAttribute(GATEWAY_ROUTE) instanceof String id && isBoundForGateway(request) ? id : null;
    }

    Found find(HttpServletRequest request) {
        HttpServletRequest scratch = new ScratchAttributes(request);
        try {
            ServletRequestPathUtils.parseAndCache(scratch);
            for (HandlerMapping mapping : mappings.get()) {
                HandlerExecutionChain chain = mapping.getHandler(scratch);
                if (chain != null) {
                    CorsConfiguration cors = chain.getInterceptorList().stream()
                            .filter(CorsConfigurationSource.class::isInstance)
                            .findFirst()
                            .map(source -> ((CorsConfigurationSource) source).getCorsConfiguration(scratch))
                            .orElse(null);
                    return new Found(read(scratch), cors);
                }
            }
        } catch (Exception e) {
            LOG.trace("No handler takes the request; the dispatcher will say why", e);
        }
        return NOTHING;
    }

    private static HttpCaller.Handler read(HttpServletRequest request) {
        Object variables = request.getAttribute(HandlerMapping.URI_TEMPLATE_VARIABLES_ATTRIBUTE);
        return new HttpCaller.Handler(
                Objects.toString(request.getAttribute(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE), null),
                variables instanceof Map<?, ?> byName ? byName : Map.of(),
                gatewayRouteOf(request));
    }

    /** Keeps what a look-up writes away from the real request. */
    private static final class ScratchAttributes extends HttpServletRequestWrapper {
        private final Map<String, @Nullable Object> written = new HashMap<>();

        ScratchAttributes(HttpServletRequest request) {
            super(request);
        }

        @Override
        public @Nullable Object getAttribute(String name) {
            return written.containsKey(name) ? written.get(name) : super.getAttribute(name);
        }

        @Override
        public void setAttribute(String name, @Nullable Object value) {
            written.put(name, value);
        }

        @Override
        public void removeAttribute(String name) {
            // The last route that the gateway tried is the one that matched.
            if (!name.equals(GATEWAY_ROUTE)) {
                written.put(name, null);
            }
        }
    }
}
