package dev.ratelimit.internal.servlet;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.engine.ActiveRule;
import dev.ratelimit.internal.engine.Admission;
import dev.ratelimit.internal.engine.Charge;
import dev.ratelimit.internal.engine.Engine;
import dev.ratelimit.internal.rule.Count;
import dev.ratelimit.internal.rule.Rule;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.springframework.web.cors.CorsUtils;
import org.springframework.web.filter.OncePerRequestFilter;

/** Applies the rules with {@code match}. One instance stands on each side of Spring Security. */
public final class RateLimitFilter extends OncePerRequestFilter {

    /** The order of Spring Security's filter. Boot's constant for it has moved between versions. */
    public static final int SECURITY_ORDER = -100;

    private final boolean afterSecurity;
    private final Engine engine;
    private final ServletCalls calls;
    private final Refusals refusals;
    private volatile RouteIndex index;

    public RateLimitFilter(boolean afterSecurity, Engine engine, ServletCalls calls, Refusals refusals) {
        this.afterSecurity = afterSecurity;
        this.engine = engine;
        this.calls = calls;
        this.refusals = refusals;
        this.index = new RouteIndex(Map.of());
    }

    @Override
    protected String getAlreadyFilteredAttributeName() {
        return afterSecurity ? "ratelimit.after-security.FILTERED" : "ratelimit.before-security.FILTERED";
    }

    @Override
    protected void doFilterInternal(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        Exchange exchange = afterSecurity ? Exchange.of(request) : Exchange.open(request);
        try {
            Admission admission =
                    CorsUtils.isPreFlightRequest(request) ? Admission.FREE : admit(exchange, request, response);
            if (!admission.isAllowed()) {
                refusals.write(request, response, admission);
            } else if (admission.awaitsOutcome()) {
                proceedAndReport(admission, exchange, request, response, chain);
            } else {
                chain.doFilter(request, response);
            }
        } catch (Throwable e) {
            exchange.markFailed();
            RateLimitExceededException refusal = Refusals.refusalIn(e);
            if (refusal == null || response.isCommitted()) {
                throw e;
            }
            refusals.write(request, response, refusal.getDecision());
        } finally {
            if (!afterSecurity) {
                exchange.endWhenDone(request, response);
            }
        }
    }

    private static void proceedAndReport(
            Admission admission,
            Exchange exchange,
            HttpServletRequest request,
            HttpServletResponse response,
            FilterChain chain)
            throws ServletException, IOException {
        exchange.visit().atEnd(admission::finish);
        if (admission.tickets().stream()
                .allMatch(ticket ->
                        ticket.rule().count() == Count.ALL && !ticket.rule().resetOnSuccess())) {
            chain.doFilter(request, response);
            return;
        }
        Object earlierFailure = WebSecurityBridge.lastFailure(request);
        chain.doFilter(request, response);
        Object failure = WebSecurityBridge.lastFailure(request);
        if (failure != null && !failure.equals(earlierFailure)) {
            exchange.markFailed();
        }
    }

    private Admission admit(Exchange exchange, HttpServletRequest request, HttpServletResponse response) {
        List<Charge> charges = new ArrayList<>(2);
        for (RouteIndex.Match match :
                exchange.matches(() -> index().matches(request.getMethod(), RequestPaths.of(request)))) {
            ActiveRule rule = match.rule().needsSecurity() == afterSecurity
                    ? engine.rulebook().find(match.rule().name())
                    : null;
            if (rule != null) {
                charges.add(new Charge(
                        rule, () -> engine.callers().of(match.rule().key(), calls.of(request, response, match)), null));
            }
        }
        return charges.isEmpty() ? Admission.FREE : engine.admit(charges, calls.of(request, response, null));
    }

    private RouteIndex index() {
        Map<String, Rule> rules = engine.rulebook().configured();
        RouteIndex current = index;
        if (!current.isOf(rules)) {
            current = new RouteIndex(rules);
            index = current;
        }
        return current;
    }
}
