package dev.ratelimit.internal.servlet;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.Stage;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.http.Preflights;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.http.Routing;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Collections;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.web.cors.CorsUtils;
import org.springframework.web.filter.OncePerRequestFilter;

/** The entrance for rules with {@code match}. One instance stands on each side of Spring Security. */
public final class RateLimitFilter extends OncePerRequestFilter {
    private final Stage stage;
    private final ServletRules entrance;
    private final RouteRules rules;
    private final ServletOrigins origins;
    private final OpenConnections connections;

    public RateLimitFilter(Stage stage, ServletRules entrance, OpenConnections connections) {
        this.stage = stage;
        this.entrance = entrance;
        this.rules = entrance.rules();
        this.origins = entrance.origins();
        this.connections = connections;
    }

    @Override
    protected String getAlreadyFilteredAttributeName() {
        return stage == Stage.BEFORE_SECURITY
                ? "ratelimit.before-security.FILTERED"
                : "ratelimit.after-security.FILTERED";
    }

    @Override
    protected void doFilterInternal(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        if (stage == Stage.AFTER_SECURITY) {
            pass(origins.of(request), request, response, chain);
            return;
        }
        ServletOrigin origin = origins.open(request, true);
        HttpServletRequest passed =
                ReplayedForm.fits(request) && rules.readsParameters() ? origin.replayForm() : request;
        OpenConnections.Upgrading upgrade =
                request.getHeader(HttpHeaders.UPGRADE) == null ? null : new OpenConnections.Upgrading(passed);
        try {
            pass(origin, upgrade == null ? passed : upgrade, origins.exposing(request, response), chain);
        } finally {
            if (upgrade != null) {
                connections.keepSlots(upgrade, response, origin.account());
            }
            if (request.isAsyncStarted()) {
                origin.endWith(request.getAsyncContext(), response);
                connections.endOnHangUp(request, response, origin);
            } else {
                origin.end(response);
            }
        }
    }

    private void pass(ServletOrigin origin, HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        try {
            if (origin.routing() == null) {
                origin.route(routingOf(request));
            }
            Entry entry = entrance.enter(stage, origin.due(stage), origin, request, response);
            if (entry != null && !entry.isAllowed()) {
                return;
            }
            if (stage == Stage.AFTER_SECURITY && !DispatchEvents.isBoundForSpringMvc(request)) {
                // No other servlet tells when its work begins.
                origin.account().began();
            }
            if (entry != null && entry.countsOutcome()) {
                proceedAndWatchLogin(request, response, chain);
            } else {
                chain.doFilter(request, response);
            }
        } catch (Throwable e) {
            origin.threw(e, HttpStatus.INTERNAL_SERVER_ERROR, response);
            RateLimitExceededException refusal = Failures.refusalIn(e);
            if (refusal == null || response.isCommitted()) {
                throw e;
            }
            entrance.refusals().write(request, response, refusal.getDecision());
        }
    }

    private @Nullable Routing routingOf(HttpServletRequest request) {
        boolean isPreflight = CorsUtils.isPreFlightRequest(request);
        return isPreflight && !carriesCredentials(request)
                ? null
                : new Routing(
                        rules.index(),
                        request.getMethod(),
                        request.getRequestURI(),
                        ServletPaths.of(request),
                        isPreflight);
    }

    private static boolean carriesCredentials(HttpServletRequest request) {
        boolean hasBody =
                request.getContentLengthLong() > 0 || request.getHeader(HttpHeaders.TRANSFER_ENCODING) != null;
        return Preflights.carriesCredentials(
                Collections.list(request.getHeaderNames()), request.getQueryString(), hasBody);
    }

    private static void proceedAndWatchLogin(
            HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        Object earlierFailure = WebSecurityBridge.lastFailure(request);
        chain.doFilter(request, response);
        Object failure = WebSecurityBridge.lastFailure(request);
        if (failure != null && !failure.equals(earlierFailure)) {
            ServletOrigins.markLoginFailed(request);
        }
    }
}
