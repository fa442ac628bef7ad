package dev.ratelimit.internal.rulebook;

import dev.ratelimit.LimitResolver;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Budget;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Picks a caller's limits: an operator's for them, else the resolver's, else their plan's, else the rule's. */
public final class BudgetSelector {

    private final @Nullable KeyPart planSource;
    private final Supplier<@Nullable LimitResolver> resolver;

    public BudgetSelector(@Nullable KeyPart planSource, Supplier<@Nullable LimitResolver> resolver) {
        this.planSource = planSource;
        this.resolver = resolver;
    }

    Budget select(ActiveRule rule, Caller caller, CallerContext context) {
        Budget own = ownBudget(rule, caller);
        return own != null ? own : rule.budgetOfPlan(rule.rule().plans().isEmpty() ? null : planOf(context));
    }

    /** The caller's own limits, if they have any. A caller known only by digest can't be put to the resolver. */
    public @Nullable Budget ownBudget(ActiveRule rule, Caller caller) {
        String overridden = rule.overrides().callerLimits().get(caller.digest());
        if (overridden != null) {
            return rule.budgetOfLimits(overridden);
        }
        LimitResolver limits = resolver.get();
        if (limits == null || caller.parts().isEmpty()) {
            return null;
        }
        try {
            String text = limits.resolve(new Question(rule.rule().name(), caller));
            return text == null ? null : rule.budgetOfLimits(text);
        } catch (RuntimeException e) {
            throw new IllegalStateException(
                    "The LimitResolver failed for rule '" + rule.rule().name() + "': " + e.getMessage(), e);
        }
    }

    private @Nullable String planOf(CallerContext context) {
        Caller.Value plan = planSource == null ? null : Callers.firstValue(planSource, context);
        if (plan != null) {
            return plan.text();
        }
        return context.valueOf(KeySource.USER) == null ? Rule.ANONYMOUS_PLAN : null;
    }

    private record Question(String rule, Caller caller) implements LimitResolver.Request {
        @Override
        public String getRule() {
            return rule;
        }

        @Override
        public String getKey() {
            return caller.parts().get(0).text();
        }

        @Override
        public String getKeySource() {
            return caller.parts().get(0).source();
        }

        @Override
        public List<String> getKeyParts() {
            return caller.parts().stream().map(Caller.Value::text).toList();
        }
    }
}
