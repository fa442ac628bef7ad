package dev.ratelimit.internal.rulebook;

import dev.ratelimit.LimitResolver;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.MissingValueWarning;
import dev.ratelimit.internal.rule.PlanSource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.CounterBucket;
import dev.ratelimit.internal.store.InFlightBucket;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.store.ShareBucket;
import dev.ratelimit.internal.store.SlotBucket;
import dev.ratelimit.internal.time.MicroClock;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Picks a caller's limits: an operator's for them, else the resolver's, else their plan's, else the rule's. */
public final class BudgetSelector {

    private final ResolverFailures failures;
    private final Warnings warnings;
    private final MissingValueWarning missingPlan;

    private final @Nullable KeyPart planSource;
    private final Supplier<@Nullable LimitResolver> resolver;

    public BudgetSelector(
            @Nullable KeyPart planSource,
            Supplier<@Nullable LimitResolver> resolver,
            MicroClock clock,
            Warnings warnings) {
        this.warnings = warnings;
        this.missingPlan = new MissingValueWarning(warnings, "the plan", "");
        this.failures = new ResolverFailures(
                "LimitResolver",
                "the caller's plan or the rule's own limit applies, or under a billed rule their last known limits",
                "so some callers don't get their own limits. The log's errors say why. Have it return a limit such as 100/min, or null.",
                clock,
                warnings);
        this.planSource = planSource;
        this.resolver = resolver;
    }

    /** The sources whose value is a plan's name under the rule. */
    public List<KeySource> planSourcesOf(Rule rule) {
        if (rule.plan() instanceof PlanSource.ByAddress) {
            return List.of(KeySource.IP);
        }
        KeyPart part = planPartOf(rule);
        return part == null ? List.of() : part.sources();
    }

    private @Nullable KeyPart planPartOf(Rule rule) {
        PlanSource own = rule.plan();
        return own == null ? planSource : own instanceof PlanSource.ByKey byKey ? byKey.part() : null;
    }

    Warnings warnings() {
        return warnings;
    }

    boolean hasResolver() {
        return resolver.get() != null;
    }

    void addSources(Rule rule, boolean extensionMayAsk, Collection<KeySource> sources) {
        if (rule.plan() == null
                ? rule.readsPlan() || hasResolver() || extensionMayAsk
                : rule.plan().needsSecurity()) {
            sources.add(KeySource.USER);
            sources.addAll(planSource == null || rule.plan() != null ? List.of() : planSource.sources());
        }
    }

    Budget select(ActiveRule rule, Caller caller, CallerContext context, @Nullable String statedPlan) {
        boolean hasPlans = !rule.plans().isEmpty();
        if (!hasResolver()) {
            Budget overridden = rule.overrideOf(caller);
            return overridden != null
                    ? overridden
                    : rule.budgetOfPlan(hasPlans ? planOf(rule, context, statedPlan) : null);
        }
        PlanLookup plan = lookUpOfPlan(rule, context, statedPlan);
        Budget own = ownBudget(rule, caller, plan);
        return own != null ? own : rule.budgetOfPlan(hasPlans ? plan.get() : null);
    }

    private PlanLookup lookUpOfPlan(ActiveRule rule, CallerContext context, @Nullable String statedPlan) {
        return new PlanLookup(
                () -> rule.plans().isEmpty()
                        ? planForResolver(rule, context, statedPlan)
                        : planOf(rule, context, statedPlan),
                found -> statedPlan != null
                        ? !statedPlan.equals(CallOptions.PLAN_NOT_GIVEN)
                        : (found != null && !found.equals(Rule.ANONYMOUS_PLAN))
                                || context.valueOf(KeySource.IP) != null);
    }

    /** As {@link #select}, for an extension. */
    public Selection explain(ActiveRule rule, Caller caller, CallerContext context, @Nullable String statedPlan) {
        PlanLookup plan = lookUpOfPlan(rule, context, statedPlan);
        AtomicBoolean failed = new AtomicBoolean();
        Budget own = ownBudget(rule, caller, plan, () -> failed.set(true));
        boolean isOwnKnown = !failed.get() && !plan.wasMissedSince(0);
        Budget ofPlan = rule.budgetOfPlan(rule.plans().isEmpty() ? null : plan.get());
        return new Selection(own != null ? own : ofPlan, own != null, isOwnKnown, plan);
    }

    private @Nullable String planForResolver(ActiveRule active, CallerContext context, @Nullable String statedPlan) {
        Rule rule = active.rule();
        String plan = planOf(active, context, statedPlan);
        if (Rule.ANONYMOUS_PLAN.equals(plan)
                && rule.plan() == null
                && planSource != null
                && planSource.sources().stream().anyMatch(KeySource::needsSecurity)
                && !rule.match().isEmpty()
                && !rule.runsAfterSecurity()
                && rule.stage() == null
                && !rule.count().isOfFailures()) {
            warnings.raise(
                    rule.name(),
                    "early plan",
                    () -> rule.about("stage")
                            + "A resolver asks for the plan, but the rule runs before the login, where"
                            + " every caller is anonymous. Set stage: after-security so that it gets the real plan. If it needs no plan, set stage: before-security to silence this warning.");
        }
        return plan;
    }

    /** The caller's own limits, if they have any. A caller known only by digest can't be put to the resolver. */
    public @Nullable Budget ownBudget(ActiveRule rule, Caller caller, Supplier<@Nullable String> plan) {
        return ownBudget(rule, caller, plan, () -> {});
    }

    private @Nullable Budget ownBudget(
            ActiveRule rule, Caller caller, Supplier<@Nullable String> plan, Runnable onFailure) {
        Budget overridden = rule.overrideOf(caller);
        if (overridden != null) {
            return overridden;
        }
        LimitResolver limits = resolver.get();
        if (limits == null || caller.parts().isEmpty() || rule.rule().isAdaptive()) {
            return null;
        }
        String text = null;
        try {
            text = limits.resolve(new ResolverRequest(rule.rule().name(), caller, plan));
            return text == null ? null : rule.custom().apply(text);
        } catch (Exception e) {
            failures.report(rule, text, e);
            onFailure.run();
            return null;
        }
    }

    /**
     * The caller's counts and ban under every plan, and under limits of their own. An extension's counter is not among
     * them.
     */
    public List<Bucket> countsOf(ActiveRule rule, Caller caller, @Nullable String plan) {
        Map<String, Bucket> buckets = new HashMap<>();
        Stream.concat(
                        Stream.of(rule.budgetOfPlan(null), ownBudget(rule, caller, () -> plan)),
                        rule.rule().plans().keySet().stream().map(rule::budgetOfPlan))
                .filter(Objects::nonNull)
                .flatMap(budget -> budget.buckets().stream())
                .filter(bucket -> !(bucket instanceof SlotBucket
                        || bucket instanceof InFlightBucket
                        || bucket instanceof CounterBucket))
                .flatMap(bucket ->
                        bucket instanceof LimitBucket limit && rule.rule().isDivided()
                                ? Stream.of(limit, ShareBucket.of(rule.rule(), limit, Member.ANYONE))
                                : Stream.of(bucket))
                .forEach(bucket -> buckets.put(bucket.id(), bucket));
        return List.copyOf(buckets.values());
    }

    public @Nullable String planOf(ActiveRule active, CallerContext context, @Nullable String stated) {
        if (stated != null) {
            return stated.isBlank() ? null : stated;
        }
        PlanSource own = active.rule().plan();
        KeyPart part = planPartOf(active.rule());
        MissingValueWarning missing = own == null ? missingPlan : active.key().missingPlan();
        String plan = null;
        if (own instanceof PlanSource.ByRole byRole) {
            plan = byRole.planOf(context.authorities());
        } else if (own instanceof PlanSource.ByAddress byAddress) {
            plan = byAddress.planOf(context.address());
        } else if (part != null) {
            Caller.Value value = Callers.firstValue(part, context);
            plan = value == null ? null : value.text();
        }
        if (plan != null) {
            missing.valueSeen();
            return plan;
        }
        // Such a rule may run before Spring Security, where it can't tell who is anonymous.
        if (own != null && !own.needsSecurity()) {
            return null;
        }
        if (context.valueOf(KeySource.USER) == null) {
            return Rule.ANONYMOUS_PLAN;
        }
        if (part != null) {
            missing.missed(
                    () -> (own == null ? "ratelimit.plan: " : active.rule().about("plan")) + "The first "
                            + MissingValueWarning.CALLS + " calls with a login had no value for " + part
                            + ", so no plan's limits applied to them. Check its spelling, and that logins have it.");
        }
        return null;
    }
}
