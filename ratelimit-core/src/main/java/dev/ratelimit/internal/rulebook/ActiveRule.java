package dev.ratelimit.internal.rulebook;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.RuleCounts;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.util.function.SingletonSupplier;

/**
 * A rule as it is in force: with its changes applied and its budgets built.
 *
 * @param custom gives the budget for limits that an operator or a resolver gave
 * @param loosened gives the rule as configured, with only those changes that loosen it; null if nothing is changed
 */
public record ActiveRule(
        Rule rule,
        RuleOverrides overrides,
        Mode mode,
        List<Limit> limits,
        Budget standard,
        Map<String, Budget> plans,
        Function<String, Budget> custom,
        RuleKey key,
        List<Extension> extensions,
        @Nullable Supplier<ActiveRule> loosened) {

    private static final int MAX_CUSTOM_BUDGETS = 1_000;

    static ActiveRule of(
            Rule rule,
            RuleOverrides overrides,
            StoredChanges changes,
            Budgets budgets,
            RuleCounts counts,
            RuleKey key) {
        Mode mode = overrides.mode() == null ? rule.mode() : overrides.mode();
        RuleChange.Setting changed = overrides.limit();
        List<Limit> limits = changed == null ? rule.limits() : rule.readLimits(changed.text());
        Function<List<Limit>, Budget> compiler = given -> budgets.of(rule, given, mode, counts);
        Map<String, Budget> plans = rule.plans().entrySet().stream()
                .collect(Collectors.toUnmodifiableMap(Map.Entry::getKey, plan -> compiler.apply(plan.getValue())));
        // The cache is made at its first use, since it is large and most rules have no custom limits.
        Supplier<Cache<String, Budget>> cache = SingletonSupplier.of(() -> Caffeine.newBuilder()
                .maximumSize(MAX_CUSTOM_BUDGETS)
                .executor(Runnable::run)
                .build());
        Layer untilOverrideEnds =
                overrides.callers() == null ? null : changes.refusingUntil(claim -> overrides.endOf(claim.caller()));
        Function<String, Budget> custom = text -> cache.get()
                .get(text, same -> timed(withoutBanIfClosed(compiler.apply(rule.readLimits(text))), untilOverrideEnds));
        Budget standard = changed == null
                ? compiler.apply(limits)
                : timed(
                        withoutBanIfClosed(compiler.apply(limits)),
                        changed.endsAtMicros() == CallerTable.NEVER
                                ? null
                                : changes.refusingUntil(claim -> changed.endsAtMicros()));
        Rule configured = overrides.configured();
        boolean isChanged =
                !rule.equals(configured) || changed != null || overrides.mode() != null || overrides.callers() != null;
        // An adaptive rule has one pool, whose limit is never zero.
        Supplier<ActiveRule> loosened =
                !isChanged || (rule.isAdaptive() && configured != null && configured.isAdaptive())
                        ? null
                        : SingletonSupplier.of(() -> configured == null
                                ? of(
                                        rule,
                                        new RuleOverrides(rule, null, Mode.DISABLED, null, true),
                                        changes,
                                        budgets,
                                        counts,
                                        key)
                                : of(
                                        configured,
                                        overrides.loosening(configured),
                                        changes,
                                        budgets,
                                        counts,
                                        key.of(configured, budgets)));
        return new ActiveRule(
                rule, overrides, mode, limits, standard, plans, custom, key, budgets.extensionsOf(rule), loosened);
    }

    /** A caller who has done nothing wrong must not stay banned once the limit of zero is gone. */
    private static Budget withoutBanIfClosed(Budget budget) {
        return budget.ban() != null && budget.isBlock()
                ? Budget.of(
                        budget.rule(),
                        budget.limits(),
                        budget.inFlight(),
                        null,
                        budget.isShadow(),
                        budget.counts(),
                        budget.layers())
                : budget;
    }

    private static Budget timed(Budget budget, @Nullable Layer untilItEnds) {
        return untilItEnds != null
                        && budget.isBlock()
                        && !(budget.isShadow() && budget.rule().hasOwnCounter())
                ? budget.behind(untilItEnds)
                : budget;
    }

    /** The limits that an operator has given this caller, unless the rule can't take them any more. */
    @Nullable
    Budget overrideOf(Caller caller) {
        String text = overrides.limitOf(caller, rule);
        try {
            return text == null ? null : custom.apply(text);
        } catch (InvalidSettingException e) {
            // The rulebook has warned of it.
            return null;
        }
    }

    /** No change may keep an operator from the limiter's own endpoints. */
    ActiveRule atOwnEndpoints() {
        return loosened == null ? this : loosened.get();
    }

    public boolean listsPlan(@Nullable String plan) {
        return !listedPlan(plan).isEmpty();
    }

    /** Gives the plan as this rule lists it, or an empty text if it doesn't. */
    public String listedPlan(@Nullable String plan) {
        String name = plan == null ? "" : plan.toLowerCase(Locale.ROOT);
        return plans.containsKey(name) ? name : "";
    }

    public Budget budgetOfPlan(@Nullable String plan) {
        return plan == null ? standard : plans.getOrDefault(plan.toLowerCase(Locale.ROOT), standard);
    }
}
