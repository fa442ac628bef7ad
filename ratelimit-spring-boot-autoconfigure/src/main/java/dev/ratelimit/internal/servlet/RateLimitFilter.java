package dev.ratelimit.internal.servlet;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.http.Preflights;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.http.Routing;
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

/** The entrance for rules with {@code match}. One instance stands on each side of Spring Security. */
public final class RateLimitFilter extends OncePerRequestFilter {
    private final Account.Stage stage;
    private final RouteRules rules;
    private final MatchedRules matched;
    private final ServletOrigins origins;
    private final Refusals refusals;
    private final Upgrades upgrades;

    public RateLimitFilter(
            Account.Stage stage, RouteRules rules, ServletOrigins origins, Refusals refusals, Upgrades upgrades) {
        this.stage = stage;
        this.rules = rules;
        this.matched = new MatchedRules(rules, origins, refusals);
        this.origins = origins;
        this.refusals = refusals;
        this.upgrades = upgrades;
    }

    private boolean isFirst() {
        return stage == Account.Stage.BEFORE_SECURITY;
    }

    @Override
    protected String getAlreadyFilteredAttributeName() {
        return isFirst() ? "ratelimit.before-security.FILTERED" : "ratelimit.after-security.FILTERED";
    }

    @Override
    protected void doFilterInternal(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        if (!isFirst()) {
            filter(origins.exchangeOf(request), request, response, chain);
            return;
        }
        Exchange exchange = origins.open(request);
        HttpServletRequest passed =
                ReplayedForm.fits(request) && rules.readsParameters() ? exchange.replayForm(request) : request;
        Upgrades.Asking upgrade = request.getHeader(HttpHeaders.UPGRADE) == null ? null : new Upgrades.Asking(passed);
        try {
            filter(exchange, upgrade == null ? passed : upgrade, origins.exposing(request, response), chain);
            if (upgrade != null) {
                upgrades.keepSlots(upgrade, response, exchange.account());
            }
        } finally {
            exchange.endWhenDone(request, response);
        }
    }

    private void filter(Exchange exchange, HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        try {
            Entry entry = matched.enter(stage, matches(exchange, request), request, response);
            if (entry != null && !entry.isAllowed()) {
                return;
            }
            if (!isFirst() && !DispatchEvents.isBoundForSpringMvc(request)) {
                // No other servlet tells when its work begins.
                exchange.account().began();
            }
            if (entry != null && entry.countsOutcome()) {
                proceedAndWatchLogin(request, response, chain);
            } else {
                chain.doFilter(request, response);
            }
        } catch (Throwable e) {
            Exchange.threw(request, response, e, HttpStatus.INTERNAL_SERVER_ERROR);
            RateLimitExceededException refusal = Failures.refusalIn(e);
            if (refusal == null || response.isCommitted()) {
                throw e;
            }
            refusals.write(request, response, refusal.getDecision());
        }
    }

    private List<RouteIndex.Match> matches(Exchange exchange, HttpServletRequest request) {
        Routing routing = exchange.routing();
        if (routing == null) {
            if (CorsUtils.isPreFlightRequest(request)) {
                boolean hasBody =
                        request.getContentLengthLong() > 0 || request.getHeader(HttpHeaders.TRANSFER_ENCODING) != null;
                if (!Preflights.carriesCredentials(
                        Collections.list(request.getHeaderNames()), request.getQueryString(), hasBody)) {
                    return List.of();
                }
                exchange.account().provesNothing();
            }
            routing =
                    new Routing(rules.index(), request.getMethod(), request.getRequestURI(), RequestPaths.of(request));
            exchange.route(routing);
        }
        return routing.matches();
    }

    private static void proceedAndWatchLogin(
            HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        Object earlierFailure = WebSecurityBridge.lastFailure(request);
        chain.doFilter(request, response);
        Object failure = WebSecurityBridge.lastFailure(request);
        if (failure != null && !failure.equals(earlierFailure)) {
            Exchange.markFailed(request, HttpStatus.UNAUTHORIZED);
        }
    }
}
