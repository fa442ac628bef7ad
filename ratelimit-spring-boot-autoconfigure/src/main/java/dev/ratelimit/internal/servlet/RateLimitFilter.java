package dev.ratelimit.internal.servlet;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.http.Preflights;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.http.RouteRules;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.RequestDispatcher;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.web.cors.CorsUtils;

/**
 * The servlet entrance for rules with {@code match}.
 *
 * <p>Two instances stand in the filter chain, one on each side of Spring Security. A rule that needs no login runs in
 * the first, so that a flood is refused before any password is checked. The first instance also opens the request's
 * {@link ServletOrigin}, matches its path once, and reports the request's end to its account. The second finds that
 * origin in a request attribute, and applies the rules that need the login. Each calls {@link ServletOrigin#enter},
 * which waits for the verdicts and writes the quota headers, and then goes on or has the refusal written.
 *
 * <p>Every request that is opened here must have its end reported, whether it returns, throws, becomes asynchronous or
 * is upgraded. Slots are freed and refunds are made only then. The filter runs on the first dispatch alone, so
 * {@link HandlerRules} applies the rules that a forward reveals.
 */
public final class RateLimitFilter implements Filter {
    private final FilterStage stage;
    private final ServletOrigins origins;
    private final RouteRules rules;
    private final OpenConnections connections;

    public RateLimitFilter(FilterStage stage, ServletOrigins origins, OpenConnections connections) {
        this.stage = stage;
        this.origins = origins;
        this.rules = origins.rules();
        this.connections = connections;
    }

    @Override
    public void doFilter(ServletRequest anyRequest, ServletResponse anyResponse, FilterChain chain)
            throws ServletException, IOException {
        HttpServletRequest request = (HttpServletRequest) anyRequest;
        HttpServletResponse response = (HttpServletResponse) anyResponse;
        ServletOrigin opened = ServletOrigins.find(request);
        if (isRepeated(request, opened)) {
            chain.doFilter(request, response);
        } else if (opened == null || stage == FilterStage.BEFORE_SECURITY) {
            open(request, response, chain);
        } else {
            opened.passedSecurity(request, response);
            pass(opened, request, response, chain);
        }
    }

    /** What {@code OncePerRequestFilter} would skip. That class sets and removes a request attribute to tell, which is slower. */
    private boolean isRepeated(HttpServletRequest request, @Nullable ServletOrigin opened) {
        return (opened != null && opened.openFilters.contains(stage))
                || request.getDispatcherType() == DispatcherType.ASYNC
                || request.getAttribute(RequestDispatcher.ERROR_REQUEST_URI) != null;
    }

    private void open(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        ServletOrigin origin = origins.open(request, true);
        HttpServletRequest passed =
                ReplayedForm.fits(request) && rules.readsParameters() ? origin.replayForm() : request;
        OpenConnections.Upgrading upgrade =
                request.getHeader(HttpHeaders.UPGRADE) == null ? null : new OpenConnections.Upgrading(passed);
        try {
            boolean isPreflight = CorsUtils.isPreFlightRequest(request);
            if (!isPreflight || carriesCredentials(request)) {
                origin.route(rules.index().routingOf(ServletPath.of(request)), isPreflight);
            }
            pass(
                    origin,
                    upgrade == null ? passed : upgrade,
                    QuotaResponse.around(request, response, origins.headers()),
                    chain);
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
        origin.openFilters.add(stage);
        try {
            List<RouteIndex.Match> due = rules.due(origin, stage);
            Entry entry =
                    due.isEmpty() ? null : origin.advance(request, response).enter(stage, due);
            if (entry != null && !entry.isAllowed()) {
                origins.refusals().write(origin.account(), request, response, entry);
                return;
            }
            if (stage == FilterStage.AFTER_SECURITY && !DispatchEvents.isBoundForSpringMvc(request)) {
                if (GrpcRequests.isOne(request)) {
                    GrpcRequests.proceed(origin, origins, request, response, chain);
                    return;
                }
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
            origins.refusals().write(origin.account(), request, response, refusal.getDecision());
        } finally {
            origin.openFilters.remove(stage);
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
                    request,
                    failure instanceof Throwable thrown ? Failures.loginIn(thrown) : Outcome.CredentialCheck.REJECTED);
        }
    }
}
