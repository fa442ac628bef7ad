package dev.ratelimit.internal.rulebook;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.RuleCounts;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.util.function.SingletonSupplier;

/** A rule as it is in force: with its overrides applied and its budgets built. */
public final class ActiveRule {

    private static final int MAX_CUSTOM_BUDGETS = 1_000;

    private final Rule rule;
    private final RuleOverrides overrides;
    private final Budgets budgets;
    private final RuleCounts counts;
    private final Mode mode;
    private final List<Limit> limits;
    private final Budget standard;
    private final @Nullable KeyPart plainKey;
    private final Map<String, Budget> plans;
    // Made at its first use, since most rules have none and a cache is large.
    private final Supplier<Cache<String, Budget>> custom = SingletonSupplier.of(() -> Caffeine.newBuilder()
            .maximumSize(MAX_CUSTOM_BUDGETS)
            .executor(Runnable::run)
            .build());

    ActiveRule(Rule rule, RuleOverrides overrides, Budgets budgets, RuleCounts counts) {
        this.rule = rule;
        this.overrides = overrides;
        this.budgets = budgets;
        this.counts = counts;
        this.mode = overrides.mode() == null ? rule.mode() : overrides.mode();
        this.limits = overrides.limit() == null ? rule.limits() : rule.readLimits(overrides.limit());
        this.standard = budgets.of(rule, limits, mode, counts);
        this.plans = rule.plans().entrySet().stream()
                .collect(Collectors.toUnmodifiableMap(
                        Map.Entry::getKey, plan -> budgets.of(rule, plan.getValue(), mode, counts)));
        overrides.callerLimits().values().forEach(rule::readLimits);
        boolean plain = mode == Mode.ENFORCE
                && !limits.isEmpty()
                && overrides.callerLimits().isEmpty()
                && rule.asksTheSameOfAll();
        this.plainKey = plain ? rule.key().get(0) : null;
    }

    /** Set if a call's claim follows from this one part of a key and its cost alone. */
    @Nullable
    KeyPart plainKey() {
        return plainKey;
    }

    Budget standard() {
        return standard;
    }

    public Rule rule() {
        return rule;
    }

    public RuleOverrides overrides() {
        return overrides;
    }

    public Mode mode() {
        return mode;
    }

    public List<Limit> limits() {
        return limits;
    }

    public Budget budgetOfPlan(@Nullable String plan) {
        return plan == null ? standard : plans.getOrDefault(plan.toLowerCase(Locale.ROOT), standard);
    }

    /** The budget for limits that an operator or a resolver gave. */
    public Budget budgetOfLimits(String text) {
        return custom.get().get(text, key -> budgets.of(rule, rule.readLimits(text), mode, counts));
    }
}
