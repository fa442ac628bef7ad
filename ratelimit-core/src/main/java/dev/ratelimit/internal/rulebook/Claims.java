package dev.ratelimit.internal.rulebook;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.background.Activity;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.caller.Reveal;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.MissingKey;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.CounterBucket;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.ObservedCaller;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Works out what a rule asks of a call: whom it counts, under which limits, and at what cost. The result is a
 * {@link Claim}, or null if the rule asks nothing of the call.
 *
 * <p>{@link RuleKey} tests the conditions and reads the caller, {@link BudgetSelector} picks their budget, and each of the rule's
 * {@link Extension}s adds its own data. If the caller is on the {@link AccessList}, the claim is replaced by one that is
 * always refused or never refused.
 *
 * <p>This class runs on the entrance's thread, because it calls the application's resolvers and expressions, which may
 * block. It asks no store and charges nothing.
 */
public final class Claims {

    private final Callers callers;
    private final Activity activity;
    private final BudgetSelector budgets;
    private final List<Extension> extensions;
    private final AccessList accessList;
    private final Warnings warnings;
    // Null while insight is off.
    private final @Nullable Reveal reveal;

    public Claims(
            Callers callers,
            BudgetSelector budgets,
            List<Extension> extensions,
            AccessList accessList,
            @Nullable Reveal reveal,
            Activity activity) {
        this.accessList = accessList;
        this.reveal = reveal;
        this.extensions = extensions;
        this.activity = activity;
        this.callers = callers;
        this.budgets = budgets;
        this.warnings = budgets.warnings();
    }

    /** Null if the rule asks nothing. */
    public @Nullable Claim of(ActiveRule active, CallerContext context, CallOptions options) {
        return of(active, context, options, true);
    }

    /**
     * Before Spring Security has run, the login is unknown, so a block or an exemption that names a login is not
     * applied.
     */
    public @Nullable Claim of(ActiveRule given, CallerContext context, CallOptions options, boolean afterSecurity) {
        activity.note();
        boolean isAtOwnEndpoint = context.isAtOwnEndpoint();
        ActiveRule active = isAtOwnEndpoint ? given.atOwnEndpoints() : given;
        if (active.mode() == Mode.DISABLED) {
            return null;
        }
        boolean checksList = !isAtOwnEndpoint && !accessList.isEmpty();
        boolean isSkipped = false;
        Caller stated = null;
        Claim claim = null;
        try {
            isSkipped = active.key().skips(context);
            if (isSkipped && !checksList) {
                return null;
            }
            stated = statedKey(active, options);
            claim = isSkipped ? null : byTheRule(active, context, options, stated);
        } catch (RuntimeException e) {
            if (!isSkipped) {
                rethrowUnlessInShadow(active, e);
            }
        }
        return checksList ? underAccessList(active, context, afterSecurity, stated, claim) : claim;
    }

    private @Nullable Caller statedKey(ActiveRule active, CallOptions options) {
        return options.statesKey() && (active.key().takesStatedKey() || !accessList.isEmpty())
                ? options.statedKey(callers)
                : null;
    }

    private void rethrowUnlessInShadow(ActiveRule active, RuntimeException failure) {
        if (active.mode() != Mode.SHADOW) {
            throw failure;
        }
        String rule = active.rule().name();
        warnings.raise(
                rule,
                "shadow",
                () -> "The shadow rule '" + rule + "' failed and was skipped: " + Text.quote(failure.toString())
                        + ". Fix that before you enforce it, or such requests will fail.");
    }

    private @Nullable Claim byTheRule(
            ActiveRule active, CallerContext context, CallOptions options, @Nullable Caller stated) {
        RuleKey key = active.key();
        Caller read = key.read(callers, context, stated);
        Caller readSharer = key.readSharer(callers, context, stated);
        key.watch(read, readSharer, context, options.statesKey());
        Caller caller = key.counted(callers, context, read);
        Caller sharer = readSharer == null ? null : key.withAddress(callers, context, readSharer);
        Caller lacking = caller.missingPart() != null || sharer == null ? caller : sharer;
        if (lacking.missingPart() == null) {
            return claimFor(caller, sharer, active, context, options);
        }
        return active.rule().missingKey() == MissingKey.SKIP ? null : new Claim(active.standard(), lacking, 0, false);
    }

    private @Nullable Claim claimFor(
            Caller caller, @Nullable Caller sharer, ActiveRule active, CallerContext context, CallOptions options) {
        Rule rule = active.rule();
        // Insight notes the plan even of a caller who has limits of their own, since they may lose those.
        boolean notesPlan = reveal != null && !active.plans().isEmpty();
        // The plan is read only once, since it may come from a bean.
        String plan = rule.isDividedByPlan() || (notesPlan && !rule.hasOwnCounter())
                ? Objects.requireNonNullElse(budgets.planOf(active, context, options.statedPlan()), "")
                : options.statedPlan();
        Selection selection = rule.hasOwnCounter() ? budgets.explain(active, caller, context, plan) : null;
        Budget budget = selection == null ? budgets.select(active, caller, context, plan) : selection.budget();
        long cost = Claim.checkCost(options.statesCost() ? options.statedCost() : rule.costOf(context.method()));
        if (budget.limits().isEmpty() && reveal == null) {
            return null;
        }
        Claim claim = withWait(new Claim(budget, caller, cost, options.statesCost()), options.statedMaxWait());
        if (claim.needsAddress()) {
            claim = claim.from(context.valueOf(KeySource.IP));
        }
        if (reveal != null) {
            // If all callers have one budget, insight is more useful for the callers who share it.
            Caller observed = sharer != null && rule.hasOneBudget() ? sharer : caller;
            String seenPlan = notesPlan
                    ? active.listedPlan(
                            selection == null ? plan : selection.plan().get())
                    : "";
            claim = claim.as(ObservedCaller.of(observed, seenPlan, reveal));
        }
        return active.extensions().isEmpty()
                ? claim
                : extended(claim, new Extension.CallDetails(active, caller, sharer, context, plan, selection));
    }

    private static Claim withWait(Claim claim, @Nullable Duration stated) {
        Rule rule = claim.rule();
        Duration maxWait = stated != null ? stated : rule.maxWait();
        if ((stated == null && maxWait.isZero()) || !claim.isEnforced() || rule.isAdaptive()) {
            return claim;
        }
        long micros = MicroClock.micros(maxWait);
        if (rule.algorithm() != Algorithm.LEAKY_BUCKET) {
            return claim.waitingAtMost(micros);
        }
        // A leaky bucket gives each request its own delay, so the claim needs a wait queue only for slots.
        Budget budget = stated == null ? claim.budget() : claim.budget().delayingAtMost(micros);
        return claim.with(budget, claim.cost()).waitingAtMost(budget.hasSlots() ? micros : 0);
    }

    private static Claim extended(Claim plain, Extension.CallDetails call) {
        Claim claim = plain;
        for (Extension extension : call.rule().extensions()) {
            claim = extension.extend(claim, call);
        }
        return claim;
    }

    private @Nullable Claim underAccessList(
            ActiveRule active,
            CallerContext context,
            boolean afterSecurity,
            @Nullable Caller stated,
            @Nullable Claim claim) {
        AccessEntry access = accessList.find(context, afterSecurity, namesOf(active, context, stated, claim));
        if (access != null && access.action() == AccessEntry.Action.BLOCK) {
            return blocked(active, context, access, claim);
        }
        if (access == null || claim == null || !isWaived(claim, stated)) {
            return claim;
        }
        return claim.budget().isAdaptive() ? null : accessList.exempted(claim);
    }

    /** An exemption doesn't make up for a missing key, let anyone guess passwords, or lift a partner's limit. */
    private static boolean isWaived(Claim claim, @Nullable Caller stated) {
        return claim.missingKey() == null
                && !claim.rule().limitsGuesses()
                && (stated == null || !stated.parts().contains(Callers.OUTGOING));
    }

    /**
     * Gives the callers as whom an operator may have named this one: the whole key, each of its parts, and the
     * value of {@code fair-by}.
     */
    private List<Caller> namesOf(
            ActiveRule active, CallerContext context, @Nullable Caller stated, @Nullable Claim claim) {
        // An entry of the access list that knows its key sources is found through those, so no more names are needed.
        if ((stated == null && !accessList.hasUnknownShape()) || (claim != null && isOnlyName(claim, stated))) {
            return claim == null ? List.of() : List.of(claim.caller());
        }
        List<Caller> names = new ArrayList<>();
        if (claim != null) {
            names.add(claim.caller());
        }
        try {
            RuleKey key = active.key();
            Caller counted = key.counted(callers, context, key.read(callers, context, stated));
            Stream.of(counted, stated, key.readSharer(callers, context, stated))
                    .filter(Objects::nonNull)
                    .forEach(caller -> {
                        names.add(caller);
                        caller.parts().forEach(part -> names.add(callers.of(part)));
                    });
            if (active.rule().hasOwnCounter()) {
                names.add(callers.of(Callers.given(counted.texts().get(0))));
            }
        } catch (RuntimeException e) {
            // A key that can't be read has failed the claim already, unless the rule asks nothing of this call.
            if (claim != null) {
                throw e;
            }
        }
        return names;
    }

    private static boolean isOnlyName(Claim claim, @Nullable Caller stated) {
        Caller caller = claim.caller();
        return caller.isPlain()
                && (stated == null || stated.equals(caller))
                && (claim.rule().extensions().isEmpty()
                        || !(claim.rule().isDivided() || claim.rule().hasOwnCounter()));
    }

    /**
     * Gives the claim that refuses a blocked caller, or null if they are not blocked. It is for a request that the rule
     * doesn't count, or that it counted before the login was known.
     */
    public @Nullable Claim ofBlock(ActiveRule active, CallerContext context, boolean afterSecurity) {
        AccessEntry access = accessList.isEmpty() || active.mode() == Mode.DISABLED
                ? null
                : accessList.find(context, afterSecurity, List.of());
        return access == null || access.action() != AccessEntry.Action.BLOCK
                ? null
                : blocked(active, context, access, null);
    }

    /** Insight finds the refusal by the block's own name, by the address in a range, and by whom the rule counts. */
    private Claim blocked(ActiveRule active, CallerContext context, AccessEntry access, @Nullable Claim own) {
        if (reveal == null) {
            return accessList.blocked(active, access, null);
        }
        List<ObservedCaller> others = new ArrayList<>();
        List<Caller.Value> parts = new ArrayList<>();
        if (own != null && own.missingKey() == null) {
            boolean countsEachCaller = !own.rule().hasOneBudget();
            if (countsEachCaller || own.rule().dividedBy() != null) {
                others.add(requireNonNull(own.identity()).onPlan(""));
            }
            if (countsEachCaller) {
                parts.addAll(own.caller().parts());
            }
        }
        Caller.Value address = access.caller().source().equals(KeySource.IP.tag())
                ? Callers.firstValue(new KeyPart(List.of(KeySource.IP)), context)
                : null;
        if (address != null) {
            parts.add(address);
        }
        for (Caller.Value part : parts) {
            others.add(ObservedCaller.of(callers.of(part), "", reveal));
        }
        return accessList.blocked(
                active, access, ObservedCaller.of(access.caller(), "", reveal).alsoKnownAs(others));
    }

    public AccessList accessList() {
        return accessList;
    }

    /** Whom the rule counts this call as, whether or not it applies now. Null if it counts nobody. */
    public @Nullable Caller callerOf(ActiveRule active, CallerContext context, CallOptions options) {
        RuleKey key = active.key();
        Caller caller = key.counted(callers, context, key.read(callers, context, statedKey(active, options)));
        return caller.missingPart() == null ? caller : null;
    }

    /**
     * Makes a claim of one unit for a caller whom an operator looks up. It is enforced even under a shadow rule, since
     * the operator wants to know what the rule would do.
     */
    public Claim ofLookUp(ActiveRule active, Caller caller, @Nullable String plan) {
        Selection selection = budgets.explain(
                active, caller, new CallerContext() {}, plan == null ? CallOptions.PLAN_NOT_GIVEN : plan);
        Budget budget = selection.budget();
        // An extension can't find a caller by their digest alone.
        boolean attaches = active.rule().hasOwnCounter() && !caller.parts().isEmpty();
        List<LimitBucket> limits = budget.limits().stream()
                .filter(limit -> attaches || !(limit instanceof CounterBucket))
                .toList();
        Budget enforced = Budget.of(active.rule(), limits, budget.ban(), false, budget.counts(), budget.layers());
        Claim claim = new Claim(enforced, caller, 1, false);
        return attaches
                ? extended(
                        claim, new Extension.CallDetails(active, caller, null, new CallerContext() {}, plan, selection))
                : claim;
    }

    /** Whether making a claim under this rule calls a resolver, which may block. */
    public boolean mayBlock(Rule rule) {
        return budgets.hasResolver() || extensionMayAsk(rule);
    }

    private boolean extensionMayAsk(Rule rule) {
        return !rule.extensions().isEmpty()
                && extensions.stream().anyMatch(extension -> extension.appliesTo(rule) && extension.hasResolver());
    }

    /** Has the resolvers looked up now, which may block. */
    public void prepare() {
        budgets.hasResolver();
        extensions.forEach(Extension::hasResolver);
    }

    /** Adds the sources that a claim under this rule may read. {@code user} stands for all of the login. */
    public void addSources(Rule rule, boolean withKey, Collection<KeySource> sources) {
        addSources(rule, withKey, true, sources);
    }

    public void addSources(Rule rule, boolean withKey, boolean afterSecurity, Collection<KeySource> sources) {
        accessList.addSources(afterSecurity, sources);
        if (withKey) {
            rule.key().forEach(part -> sources.addAll(part.sources()));
        }
        if (withKey && rule.countsRejections()) {
            sources.add(requireNonNull(rule.loginSource()));
        }
        if (rule.dividedBy() != null) {
            sources.addAll(rule.dividedBy().sources());
        }
        if (!rule.when().isEmpty() || rule.exempt() != null || rule.plan() != null) {
            rule.sourcesBesideKey().forEach(sources::add);
        }
        budgets.addSources(rule, extensionMayAsk(rule), sources);
    }
}
