package dev.ratelimit.internal.servlet;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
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

/** Puts a servlet request to the rules that it has matched. */
public final class MatchedRules {
    private final RouteRules rules;
    private final ServletOrigins origins;
    private final Refusals refusals;

    public MatchedRules(RouteRules rules, ServletOrigins origins, Refusals refusals) {
        this.rules = rules;
        this.origins = origins;
        this.refusals = refusals;
    }

    /** Gives null if no rule of this stage asks anything. A refusal has been written when it returns. */
    @Nullable
    Entry enter(
            Account.Stage stage,
            List<RouteIndex.Match> matches,
            HttpServletRequest request,
            HttpServletResponse response)
            throws IOException, ServletException {
        if (matches.isEmpty()) {
            return null;
        }
        Origin origin = origins.of(request, response);
        List<Claim> claims = rules.claims(matches, stage, origin.caller());
        if (claims.isEmpty()) {
            return null;
        }
        Entry entry = origin.account().enter(stage, claims).await();
        if (entry.isAllowed()) {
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
        Origin origin = Objects.requireNonNullElseGet(origins.current(), () -> origins.of(request, null));
        Entry entry = origin.account()
                .enter(Account.Stage.ON_GATEWAY_ROUTE, rules.claims(rule, origin.caller()))
                .await();
        if (!entry.isAllowed()) {
            throw new RateLimitExceededException(entry);
        }
        origin.showQuotas();
    }
}
