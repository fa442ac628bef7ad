package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.background.Activity;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/** Works out what a rule asks of a call: whom it counts, under which limits, and at what cost. */
public final class Claims {
    private static final Log LOG = LogFactory.getLog(Claims.class);

    private final Callers callers;
    private final Activity activity;
    private final BudgetSelector budgets;
    private final Set<String> failedShadowRules = ConcurrentHashMap.newKeySet();

    public Claims(Callers callers, BudgetSelector budgets, Activity activity) {
        this.activity = activity;
        this.callers = callers;
        this.budgets = budgets;
    }

    /**
     * Null if the rule asks nothing. The key and the cost are worked out only if it applies.
     *
     * @param key null for the rule's own
     * @param statedCost null for the rule's own
     */
    public @Nullable Claim of(
            ActiveRule active,
            CallerContext context,
            @Nullable Supplier<List<Caller.Value>> key,
            @Nullable LongSupplier statedCost) {
        activity.note();
        Rule rule = active.rule();
        if (active.mode() == Mode.DISABLED || isExempt(rule, context)) {
            return null;
        }
        try {
            Caller caller = key == null ? callers.of(rule.key(), context) : callers.of(key.get());
            Budget budget = budgets.select(active, caller, context);
            long cost = Claim.checkCost(statedCost == null ? rule.costOf(context.method()) : statedCost.getAsLong());
            return budget.limits().isEmpty() ? null : new Claim(budget, caller.digest(), cost, statedCost != null);
        } catch (RuntimeException e) {
            if (active.mode() != Mode.SHADOW) {
                throw e;
            }
            if (failedShadowRules.add(rule.name())) {
                LOG.error("The shadow rule '" + rule.name() + "' failed and was skipped. This is logged once.", e);
            }
            return null;
        }
    }

    private static boolean isExempt(Rule rule, CallerContext context) {
        if (rule.exempt() == null) {
            return false;
        }
        String address = context.address();
        return address != null && rule.exempt().addresses().test(address);
    }
}
