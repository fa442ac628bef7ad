package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.http.HttpCaller;
import dev.ratelimit.internal.http.RouteIndex;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import org.springframework.core.Ordered;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.HandlerMapping;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;

/** Applies the rules that name a request's handler, if the request came to it by a path that they didn't match. */
public record HandlerRules(ServletOrigins origins) implements WebMvcConfigurer, HandlerInterceptor {
    @Override
    public void addInterceptors(InterceptorRegistry registry) {
        registry.addInterceptor(this).order(Ordered.HIGHEST_PRECEDENCE);
    }

    @Override
    public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler)
            throws IOException, ServletException {
        ServletOrigin origin = ServletOrigins.find(request);
        if (origin == null) {
            warnOfNoFilter(request);
            origin = origins.of(request);
        }
        String method = request.getMethod();
        String pattern = Objects.toString(request.getAttribute(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE), null);
        origin.account().reached(() -> HttpCaller.routeKey(method, pattern, HandlerFinder.gatewayRouteOf(request)));
        DispatcherType dispatch = request.getDispatcherType();
        // An included fragment or an error page is no request for that handler, and couldn't be refused.
        if (dispatch == DispatcherType.INCLUDE || dispatch == DispatcherType.ERROR) {
            return true;
        }
        List<RouteIndex.Match> missed = origin.missedAt(
                pattern,
                method,
                request.getRequestURI(),
                () -> ServletPath.of(request),
                dispatch != DispatcherType.REQUEST);
        Entry entry =
                missed.isEmpty() ? null : origin.advance(request, response).enter(FilterStage.AT_HANDLER, missed);
        if (entry == null || entry.isAllowed()) {
            return true;
        }
        origins.refusals().write(origin.account(), request, response, entry);
        return false;
    }

    private void warnOfNoFilter(HttpServletRequest request) {
        if (request.getDispatcherType() == DispatcherType.REQUEST
                && !origins.rules()
                        .index()
                        .matches(request.getMethod(), ServletPath.of(request).spellings(), true)
                        .isEmpty()) {
            origins.rules()
                    .warnings()
                    .raise(
                            "the filters",
                            () ->
                                    "A request has reached its handler without passing the rate limit filters, so no rule's match"
                                            + " applied to it. In a test, use @AutoConfigureMockMvc or add the filters to MockMvc.");
        }
    }
}
