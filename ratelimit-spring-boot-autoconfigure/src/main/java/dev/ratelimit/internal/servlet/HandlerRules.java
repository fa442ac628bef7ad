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
public record HandlerRules(ServletRules entrance) implements WebMvcConfigurer, HandlerInterceptor {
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
            origin = entrance.origins().of(request);
        }
        Object pattern = request.getAttribute(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE);
        origin.account()
                .reached(() -> HttpCaller.routeKey(
                        request.getMethod(), Objects.toString(pattern, null), HandlerFinder.gatewayRouteOf(request)));
        if (origin.isPlainAt(pattern, request.getMethod(), request.getRequestURI())) {
            return true;
        }
        DispatcherType dispatch = request.getDispatcherType();
        // An included fragment or an error page is no request for that handler, and couldn't be refused.
        if (dispatch == DispatcherType.INCLUDE || dispatch == DispatcherType.ERROR) {
            return true;
        }
        List<RouteIndex.Match> missed = origin.missedAt(
                Objects.toString(pattern, null),
                request.getMethod(),
                request.getRequestURI(),
                () -> ServletPaths.of(request),
                dispatch != DispatcherType.REQUEST);
        Entry entry = entrance.enter(FilterStage.AT_HANDLER, missed, origin, request, response);
        return entry == null || entry.isAllowed();
    }

    private void warnOfNoFilter(HttpServletRequest request) {
        if (request.getDispatcherType() == DispatcherType.REQUEST
                && !entrance.rules()
                        .index()
                        .matches(request.getMethod(), ServletPaths.of(request), true)
                        .isEmpty()) {
            entrance.rules()
                    .warnings()
                    .raise(
                            "the filters",
                            () ->
                                    "A request has reached its handler without passing the rate limit filters, so no rule's match"
                                            + " applied to it. In a test, use @AutoConfigureMockMvc or add the filters to MockMvc.");
        }
    }
}
