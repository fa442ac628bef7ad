package dev.ratelimit.internal.servlet;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.http.HttpOrigin;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.store.Claim;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Applies to a servlet request the rules that it has matched, or that its gateway route names. This is where the
 * request's thread waits for the verdicts.
 */
public record ServletRules(RouteRules rules, ServletOrigins origins, ServletRefusals refusals) {
    /**
     * Returns null if no rule makes a claim. If the request is refused, the response has been written when this
     * returns.
     */
    @Nullable
    Entry enter(
            FilterStage stage,
            List<RouteIndex.Match> due,
            ServletOrigin origin,
            HttpServletRequest request,
            HttpServletResponse response)
            throws IOException, ServletException {
        List<Claim> claims = due.isEmpty() ? List.of() : rules.claims(due, origin.advance(request, response));
        if (claims.isEmpty()) {
            return null;
        }
        Entry entry = origin.account().enter(stage, claims);
        entry.await();
        if (entry.isAllowed()) {
            origin.admitted(entry);
            origin.showQuotas();
        } else {
            refusals.write(request, response, entry);
        }
        return entry;
    }

    /**
     * Applies the rule that a gateway's route names.
     *
     * @throws RateLimitExceededException if it refuses
     */
    public void enterRoute(ActiveRule rule, HttpServletRequest request) {
        Origin origin = Objects.requireNonNullElseGet(
                origins.current(), () -> origins.of(request).advance(request, null));
        List<Claim> claims = rules.claims(RouteIndex.Match.ofRoute(rule.rule()), origin);
        Entry entry = origin.account().enter(FilterStage.ON_GATEWAY_ROUTE, claims);
        entry.await();
        if (!entry.isAllowed()) {
            throw new RateLimitExceededException(entry);
        }
        if (origin instanceof HttpOrigin http) {
            http.admitted(entry);
        }
        origin.showQuotas();
    }
}
