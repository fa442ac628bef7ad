package dev.ratelimit.internal.api;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.engine.VerdictView;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.BudgetSelector;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Verdict;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Shows and clears what a caller has used, without deciding anything. */
public final class Standings {
    private final BucketAdmin admin;
    private final Function<Claim, CompletableFuture<Verdict>> peek;
    private final BudgetSelector budgets;

    /** In an outage, {@code peek} answers as {@code on-failure} would. */
    public Standings(BucketAdmin admin, Function<Claim, CompletableFuture<Verdict>> peek, BudgetSelector budgets) {
        this.admin = admin;
        this.peek = peek;
        this.budgets = budgets;
    }

    Decision peek(@Nullable Claim claim) {
        if (claim == null) {
            return VerdictView.FREE;
        }
        Verdict verdict = claim.missingKey() != null
                ? Verdict.unasked(claim, Verdict.Status.MISSING_KEY)
                : peek.apply(claim).join();
        return new VerdictView(List.of(verdict));
    }

    void reset(ActiveRule rule, Caller caller, CallerContext context, @Nullable String statedPlan) {
        try {
            admin.clear(caller.digest(), budgets.countsOf(rule, caller, budgets.planOf(context, statedPlan)))
                    .join();
        } catch (CompletionException e) {
            throw new IllegalStateException(
                    "Redis is unavailable, so the count under rule '"
                            + rule.rule().name() + "' was cleared on this node only. Try again later.",
                    e.getCause());
        }
    }
}
