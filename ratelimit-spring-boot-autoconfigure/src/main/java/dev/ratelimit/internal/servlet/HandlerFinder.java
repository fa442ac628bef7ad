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
import org.springframework.web.util.ServletRequestPathUtils;

/** Asks Spring MVC which handler a request would reach, before it has been dispatched. */
final class HandlerFinder {

    private static final Log LOG = LogFactory.getLog(HandlerFinder.class);
    private static final Found NOTHING = new Found(null, Map.of(), null);

    record Found(
            @Nullable String pattern,
            Map<?, ?> variables,
            @Nullable CorsConfiguration cors) {}

    private final Supplier<List<HandlerMapping>> mappings;

    HandlerFinder(BeanFactory beans) {
        this.mappings = SingletonSupplier.of(() ->
                beans.getBeanProvider(HandlerMapping.class).orderedStream().toList());
    }

    /** What the dispatcher has found, or else what it will. */
    HttpCaller.Handler handlerOf(HttpServletRequest request) {
        Found found = request.getAttribute(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE) == null
                ? find(request)
                : read(request, null);
        return new HttpCaller.Handler(found.pattern(), found.variables());
    }

    Found find(HttpServletRequest request) {
        HttpServletRequest scratch = new ScratchAttributes(request);
        try {
            ServletRequestPathUtils.parseAndCache(scratch);
            for (HandlerMapping mapping : mappings.get()) {
                HandlerExecutionChain chain = mapping.getHandler(scratch);
                if (chain != null) {
                    return read(
                            scratch,
                            chain.getInterceptorList().stream()
                                    .filter(CorsConfigurationSource.class::isInstance)
                                    .findFirst()
                                    .map(source -> ((CorsConfigurationSource) source).getCorsConfiguration(scratch))
                                    .orElse(null));
                }
            }
        } catch (Exception e) {
            LOG.trace("No handler takes the request; the dispatcher will say why", e);
        }
        return NOTHING;
    }

    private static Found read(HttpServletRequest request, @Nullable CorsConfiguration cors) {
        return new Found(
                Objects.toString(request.getAttribute(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE), null),
                request.getAttribute(HandlerMapping.URI_TEMPLATE_VARIABLES_ATTRIBUTE) instanceof Map<?, ?> variables
                        ? variables
                        : Map.of(),
                cors);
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
            written.put(name, null);
        }
    }
}
