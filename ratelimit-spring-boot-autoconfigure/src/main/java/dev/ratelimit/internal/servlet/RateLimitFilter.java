package dev.ratelimit.internal.servlet;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.store.Claim;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.web.cors.CorsUtils;
import org.springframework.web.filter.OncePerRequestFilter;

/** The entrance for rules with {@code match}. One instance stands on each side of Spring Security. */
public final class RateLimitFilter extends OncePerRequestFilter {
    /** The order of Spring Security's filter. Boot's constant for it has moved between versions. */
    public static final int SECURITY_ORDER = -100;

    private final Account.Stage stage;
    private final RouteRules rules;
    private final ServletOrigins origins;
    private final Refusals refusals;

    public RateLimitFilter(Account.Stage stage, RouteRules rules, ServletOrigins origins, Refusals refusals) {
        this.stage = stage;
        this.rules = rules;
        this.origins = origins;
        this.refusals = refusals;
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
        Exchange exchange = isFirst() ? origins.open(request) : origins.exchangeOf(request);
        try {
            Entry entry = CorsUtils.isPreFlightRequest(request) ? null : enter(exchange, request, response);
            if (entry != null && !entry.isAllowed()) {
                refusals.write(request, response, entry);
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
            Exchange.markFailed(request);
            RateLimitExceededException refusal = Refusals.refusalIn(e);
            if (refusal == null || response.isCommitted()) {
                throw e;
            }
            refusals.write(request, response, refusal.getDecision());
        } finally {
            if (isFirst()) {
                exchange.endWhenDone(request, response);
            }
        }
    }

    /** Null if no rule of this stage asks anything. */
    private @Nullable Entry enter(Exchange exchange, HttpServletRequest request, HttpServletResponse response) {
        Collection<RouteIndex.Match> matches =
                exchange.matches(() -> rules.index().matches(request.getMethod(), RequestPaths.of(request)));
        if (matches.isEmpty()) {
            return null;
        }
        Origin origin = origins.of(request, response);
        List<Claim> claims = rules.claims(matches, stage, origin.caller());
        if (claims.isEmpty()) {
            return null;
        }
        Entry entry = exchange.account().enter(stage, claims).await();
        if (entry.isAllowed()) {
            origin.showQuotas();
        }
        return entry;
    }

    private static void proceedAndWatchLogin(
            HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        Object earlierFailure = WebSecurityBridge.lastFailure(request);
        chain.doFilter(request, response);
        Object failure = WebSecurityBridge.lastFailure(request);
        if (failure != null && !failure.equals(earlierFailure)) {
            Exchange.markFailed(request);
        }
    }
}
