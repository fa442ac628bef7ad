package dev.ratelimit.internal.servlet;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.http.Preflights;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.origin.ServedCalls;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.web.cors.CorsUtils;
import org.springframework.web.filter.OncePerRequestFilter;

/**
 * The servlet entrance for rules with {@code match}.
 *
 * <p>Two instances stand in the filter chain, one on each side of Spring Security. A rule that needs no login runs in
 * the first, so that a flood is refused before any password is checked. The first instance also opens the request's
 * {@link ServletOrigin}, matches its path once, and reports the request's end to its account. The second finds that
 * origin in a request attribute, and applies the rules that need the login. {@link ServletRules} makes the claims,
 * waits for the verdicts, and writes the quota headers or the refusal.
 *
 * <p>Every request that is opened here must have its end reported, whether it returns, throws, becomes asynchronous or
 * is upgraded. Slots are freed and refunds are made only then. The filter runs on the first dispatch alone, so
 * {@link HandlerRules} applies the rules that a forward reveals.
 */
public final class RateLimitFilter extends OncePerRequestFilter {
    private final FilterStage stage;
    private final ServletRules entrance;
    private final RouteRules rules;
    private final ServletOrigins origins;
    private final OpenConnections connections;
    private final ServletPaths paths = new ServletPaths();

    public RateLimitFilter(FilterStage stage, ServletRules entrance, OpenConnections connections) {
        this.stage = stage;
        this.entrance = entrance;
        this.rules = entrance.rules();
        this.origins = entrance.origins();
        this.connections = connections;
    }

    @Override
    protected String getAlreadyFilteredAttributeName() {
        return stage == FilterStage.BEFORE_SECURITY
                ? "ratelimit.before-security.FILTERED"
                : "ratelimit.after-security.FILTERED";
    }

    @Override
    protected void doFilterInternal(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        ServletOrigin opened = stage == FilterStage.AFTER_SECURITY ? ServletOrigins.find(request) : null;
        if (opened != null) {
            opened.passedSecurity(request, response);
            pass(opened, request, response, chain);
            return;
        }
        ServletOrigin origin = origins.open(request, true);
        HttpServletRequest passed =
                ReplayedForm.fits(request) && rules.readsParameters() ? origin.replayForm() : request;
        OpenConnections.Upgrading upgrade =
                request.getHeader(HttpHeaders.UPGRADE) == null ? null : new OpenConnections.Upgrading(passed);
        try {
            boolean isPreflight = CorsUtils.isPreFlightRequest(request);
            if (!isPreflight || carriesCredentials(request)) {
                origin.route(paths.routingOf(request, rules.index()), isPreflight);
            }
            pass(origin, upgrade == null ? passed : upgrade, origins.exposing(request, response), chain);
        } finally {
            if (upgrade != null) {
                connections.keepSlots(upgrade, response, origin);
            }
            if (request.isAsyncStarted()) {
                origin.endWith(request.getAsyncContext(), response);
                connections.endOnHangUp(request, response, origin);
                connections.releasePermitsOnceStreaming(request, response, origin);
            } else {
                origin.end(response);
            }
        }
    }

    private void pass(ServletOrigin origin, HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        try {

            Entry entry = entrance.enter(stage, rules.due(origin, stage), origin, request, response);
            if (entry != null && !entry.isAllowed()) {
                return;
            }
            if (stage == FilterStage.AFTER_SECURITY && GrpcRequests.isOne(request)) {
                ServedCalls calls =
                        origins.beans().getBeanProvider(ServedCalls.class).getIfAvailable();
                chain.doFilter(
                        calls == null
                                ? request
                                : GrpcRequests.withCallToken(
                                        request,
                                        origin.advance(request, response).serve(calls)),
                        GrpcRequests.withTrailers(request, response, origins.headers()));
                return;
            }
            if (stage == FilterStage.AFTER_SECURITY && !DispatchEvents.isBoundForSpringMvc(request)) {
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

    private static boolean carriesCredentials(HttpServletRequest request) {
        List<String> names = Collections.list(request.getHeaderNames());
        return Preflights.carriesCredentials(names, request.getQueryString(), request.getContentLengthLong());
    }

    private static void proceedAndWatchLogin(
            HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        Object earlierFailure = WebSecurityBridge.lastFailure(request);
        chain.doFilter(request, response);
        Object failure = WebSecurityBridge.lastFailure(request);
        if (failure != null && !failure.equals(earlierFailure)) {
            ServletOrigins.markLoginFailed(
                    request, failure instanceof Throwable thrown ? Failures.loginIn(thrown) : Outcome.Login.REJECTED);
        }
    }
}
