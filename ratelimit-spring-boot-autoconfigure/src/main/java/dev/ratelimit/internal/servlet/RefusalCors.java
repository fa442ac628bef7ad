package dev.ratelimit.internal.servlet;

import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.http.HttpHeaders;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.cors.CorsProcessor;
import org.springframework.web.cors.DefaultCorsProcessor;
import org.springframework.web.filter.CorsFilter;
import org.springframework.web.util.ContentCachingResponseWrapper;

/** Puts the application's CORS headers on a refusal that came before whatever would have added them. */
final class RefusalCors {

    private final HandlerFinder handlers;
    private final Supplier<List<CorsFilter>> filters;
    private final Function<HttpServletRequest, List<CorsFilter>> securityFilters;
    private final CorsProcessor processor = new DefaultCorsProcessor();

    RefusalCors(BeanFactory beans, HandlerFinder handlers) {
        this.handlers = handlers;
        this.filters = SingletonSupplier.of(() -> corsOnly(Stream.concat(
                beans.getBeanProvider(FilterRegistrationBean.class).stream()
                        .filter(bean -> bean.isEnabled())
                        .map(bean -> bean.getFilter()),
                beans.getBeanProvider(CorsFilter.class).stream())));
        this.securityFilters = WebSecurityBridge.PRESENT
                ? WebSecurityBridge.Chains.filtersFor(beans).andThen(RefusalCors::corsOnly)
                : request -> List.of();
    }

    private static List<CorsFilter> corsOnly(Stream<?> candidates) {
        return candidates
                .filter(CorsFilter.class::isInstance)
                .map(CorsFilter.class::cast)
                .toList();
    }

    void apply(HttpServletRequest request, HttpServletResponse response) throws IOException, ServletException {
        if (request.getHeader(HttpHeaders.ORIGIN) == null) {
            return;
        }
        HttpServletResponse headersOnly = new HeadersOnly(response);
        for (CorsFilter filter : Stream.concat(filters.get().stream(), securityFilters.apply(request).stream())
                .toList()) {
            filter.doFilter(request, headersOnly, (sameRequest, sameResponse) -> {});
        }
        if (!response.containsHeader(HttpHeaders.ACCESS_CONTROL_ALLOW_ORIGIN)) {
            processor.processRequest(handlers.find(request).cors(), request, headersOnly);
        }
    }

    /** A processor answers a foreign origin with a 403 of its own, which must not replace the refusal. */
    private static final class HeadersOnly extends ContentCachingResponseWrapper {
        HeadersOnly(HttpServletResponse response) {
            super(response);
        }

        @Override
        public void setStatus(int status) {}
    }
}
