package dev.ratelimit.internal.api;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.engine.Router;
import dev.ratelimit.internal.engine.VerdictView;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.BudgetSelector;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Shows and clears what a caller has used, without deciding anything. */
public record Standings(BucketAdmin admin, Router router, BudgetSelector budgets) {
    Decision peek(@Nullable Claim claim) {
        return claim == null
                ? VerdictView.FREE
                : new VerdictView(List.of(router.peek(claim).join()));
    }

    void reset(ActiveRule rule, Caller caller, CallerContext context, @Nullable String statedPlan) {
        try {
            admin.clear(
                    rule.rule(), caller.digest(), budgets.countsOf(rule, caller, budgets.planOf(context, statedPlan)));
        } catch (StoreUnavailableException e) {
            throw new IllegalStateException(
                    "Redis is unavailable, so the count under rule '"
                            + rule.rule().name() + "' was cleared on this node only. Try again later.",
                    e.getCause());
        }
    }
}
