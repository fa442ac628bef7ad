package dev.ratelimit.internal.rulebook;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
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
 * A rule as it is in force: with its overrides applied and its budgets built.
 *
 * @param custom gives the budget for limits that an operator or a resolver gave
 * @param loosened gives the rule without the overrides that tighten it; null if there are no overrides to leave
 *     out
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

    static ActiveRule of(Rule rule, RuleOverrides overrides, Budgets budgets, RuleCounts counts, RuleKey key) {
        Mode mode = overrides.mode() == null ? rule.mode() : overrides.mode();
        List<Limit> limits = overrides.limit() == null ? rule.limits() : rule.readLimits(overrides.limit());

        Function<List<Limit>, Budget> compiler = given -> budgets.of(rule, given, mode, counts);
        Map<String, Budget> plans = rule.plans().entrySet().stream()
                .collect(Collectors.toUnmodifiableMap(Map.Entry::getKey, plan -> compiler.apply(plan.getValue())));
        // The cache is made at its first use, since it is large and most rules have no custom limits.
        Supplier<Cache<String, Budget>> cache = SingletonSupplier.of(() -> Caffeine.newBuilder()
                .maximumSize(MAX_CUSTOM_BUDGETS)
                .executor(Runnable::run)
                .build());
        Function<String, Budget> custom = text -> cache.get()
                .get(
                        text,
                        same -> timed(
                                withoutBanIfClosed(compiler.apply(rule.readLimits(text))),
                                overrides,
                                claim -> claim.caller().digest()));
        Budget whole = compiler.apply(limits);
        Budget standard = timed(
                overrides.limit() == null ? whole : withoutBanIfClosed(whole),
                overrides,
                claim -> TimedBlocks.WHOLE_RULE);
        // An adaptive rule has one pool, whose limit is never zero.
        Supplier<ActiveRule> loosened = overrides.equals(RuleOverrides.NONE) || rule.isAdaptive()
                ? null
                : SingletonSupplier.of(() -> of(rule, overrides.loosening(rule), budgets, counts, key));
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

    private static Budget timed(Budget budget, RuleOverrides overrides, Function<Claim, String> whose) {
        TimedBlocks blocks = overrides.blocks();
        return blocks != null
                        && budget.isBlock()
                        && !(budget.isShadow() && budget.rule().hasOwnCounter())
                ? budget.behind(blocks.layer(whose))
                : budget;
    }

    /** No override may keep an operator from the limiter's own endpoints. */
    ActiveRule atOwnEndpoints() {
        return loosened == null ? this : loosened.get();
    }

    /** Gives the name of the plan that has this budget, or an empty text. */
    String planWith(Budget budget) {
        if (budget.equals(standard)) {
            return "";
        }
        for (Map.Entry<String, Budget> plan : plans.entrySet()) {
            if (plan.getValue().equals(budget)) {
                return plan.getKey();
            }
        }
        return "";
    }

    public Budget budgetOfPlan(@Nullable String plan) {
        return plan == null ? standard : plans.getOrDefault(plan.toLowerCase(Locale.ROOT), standard);
    }
}
