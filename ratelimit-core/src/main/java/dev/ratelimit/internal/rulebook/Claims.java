package dev.ratelimit.internal.rulebook;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.background.Activity;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.caller.Reveal;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Exemption;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.MissingKey;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.CounterBucket;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.ObservedCaller;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.function.SingletonSupplier;

/**
 * Works out what a rule asks of a call: whom it counts, under which limits, and at what cost. The result is a
 * {@link Claim}, or null if the rule asks nothing of the call.
 *
 * <p>It reads the caller's key from the {@code CallerContext}, has {@link BudgetSelector} pick the caller's budget, and
 * lets each of the rule's {@link Extension}s add its own data. If the caller is on the {@link AccessList}, the claim is
 * replaced by one that is always refused or never refused. Most rules ask the same of every caller, and for those
 * {@code plain} builds the claim from the key alone.
 *
 * <p>This class runs on the entrance's thread, because it calls the application's resolvers and expressions, which may
 * block. It asks no store and charges nothing. A change must keep the short path and {@code inFull} in agreement: a new
 * setting that makes claims differ must also make {@link Rule#asksTheSameOfAll} false.
 */
public final class Claims {

    private final Callers callers;
    private final Activity activity;
    private final BudgetSelector budgets;
    private final List<Extension> extensions;
    private final AccessList accessList;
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
        if (withKey && rule.guardsLogin()) {
            sources.add(requireNonNull(rule.loginSource()));
        }
        if (rule.fairBy() != null) {
            sources.addAll(rule.fairBy().sources());
        }
        if (rule.exemptsLogins()) {
            sources.add(KeySource.USER);
        }
        budgets.addSources(rule, extensionMayAsk(rule), sources);
    }

    /** Null if the rule asks nothing. */
    public @Nullable Claim of(ActiveRule active, CallerContext context, CallOptions options) {
        return of(active, context, options, true);
    }

    /**
     * Before Spring Security has run, the login is unknown, so a block or an exemption that names a login is not
     * applied.
     */
    public @Nullable Claim of(ActiveRule active, CallerContext context, CallOptions options, boolean afterSecurity) {
        activity.note();
        if (context.isAtOwnEndpoint()) {
            return byTheRule(
                    active.atOwnEndpoints() == null
                            ? active
                            : active.atOwnEndpoints().get(),
                    context,
                    options);
        }
        if (accessList.isEmpty() || active.mode() == Mode.DISABLED) {
            return byTheRule(active, context, options);
        }
        // The key is read only once, since it may come from an expression.
        CallOptions fixed = options.key() == null ? options : options.withKey(SingletonSupplier.of(options.key()));
        Claim claim = byTheRule(active, context, fixed);
        AccessEntry access = accessList.find(context, afterSecurity, digestsOf(active.rule(), context, fixed, claim));
        if (access != null && access.action() == AccessEntry.Action.BLOCK) {
            return blocked(active, access, claim);
        }
        if (access == null || claim == null || !isWaived(claim, fixed)) {
            return claim;
        }
        return claim.budget().isAdaptive() ? null : accessList.exempted(claim);
    }

    /** An exemption doesn't make up for a missing key, let anyone guess passwords, or lift a partner's limit. */
    private static boolean isWaived(Claim claim, CallOptions options) {
        return claim.missingKey() == null
                && !claim.rule().limitsGuesses()
                && (options.key() == null || !options.key().get().contains(Callers.OUTGOING));
    }

    /**
     * Gives the digests by which an operator may have named this caller: the whole key, each of its parts, and the
     * value of {@code fair-by}.
     */
    private List<String> digestsOf(Rule rule, CallerContext context, CallOptions options, @Nullable Claim claim) {
        List<String> digests = new ArrayList<>();
        if (claim != null) {
            digests.add(claim.caller());
        }
        // An entry of the access list that knows its key sources is found through those, so no more digests are needed.
        if (options.key() == null && !accessList.hasUnknownShape()) {
            return digests;
        }
        try {
            List<Caller.Value> counted = counted(valuesOf(rule, context, options), rule, context);
            List<Caller.Value> stated =
                    options.key() == null ? List.of() : options.key().get();
            for (List<Caller.Value> key : List.of(counted, stated, sharerOf(rule, context, options))) {
                if (key.size() > 1) {
                    digests.add(callers.of(key).digest());
                }
                key.forEach(part -> digests.add(callers.digestOf(part)));
            }
            if (rule.hasOwnCounter()) {
                digests.add(callers.digestOf(Callers.given(counted.get(0).text())));
            }
        } catch (RuntimeException e) {
            // A key that can't be read has failed the claim already, unless the rule asks nothing of this call.
            if (claim != null) {
                throw e;
            }
        }
        return digests;
    }

    /**
     * Gives the claim that refuses a blocked caller, or null if they are not blocked. It is for a request that the rule
     * doesn't count, or that it counted before the login was known.
     */
    public @Nullable Claim ofBlock(ActiveRule active, CallerContext context, boolean afterSecurity) {
        AccessEntry access = accessList.isEmpty() || active.mode() == Mode.DISABLED
                ? null
                : accessList.find(context, afterSecurity, List.of());
        return access == null || access.action() != AccessEntry.Action.BLOCK ? null : blocked(active, access, null);
    }

    /**
     * Insight records the refusal under the caller whom the rule counts, so that an operator can see whom a blocked
     * range has caught.
     */
    private Claim blocked(ActiveRule active, AccessEntry access, @Nullable Claim own) {
        ObservedCaller counted = own == null ? null : own.identity();
        return accessList.blocked(
                active,
                access,
                counted != null || reveal == null
                        ? counted
                        : new ObservedCaller(access.digest(), access.note()::name, "", false));
    }

    public AccessList accessList() {
        return accessList;
    }

    @SuppressWarnings("ReferenceEquality") // Only speed depends on it.
    private @Nullable Claim byTheRule(ActiveRule active, CallerContext context, CallOptions options) {
        KeyPart key = options == CallOptions.OF_THE_RULE
                        && !budgets.hasResolver()
                        && active.watch().isSatisfied()
                ? active.plainKey()
                : null;
        Caller.Value value = key == null ? null : Callers.firstValue(key, context);
        return value == null
                ? inFull(active, context, options)
                : plain(active, value, active.rule().cost(), false);
    }

    private Claim plain(ActiveRule active, Caller.Value value, long cost, boolean stated) {
        String digest = callers.digestOf(value);
        return new Claim(
                active.standard(),
                digest,
                cost,
                stated,
                0,
                List.of(),
                null,
                null,
                null,
                reveal == null ? null : identity(digest, List.of(value), "", reveal));
    }

    /**
     * The caller's name is built lazily, since few callers stay in a summary. A long value gets no name, so that the
     * summary doesn't keep it alive.
     */
    private static ObservedCaller identity(String digest, List<Caller.Value> parts, String plan, Reveal reveal) {
        for (int i = 0; i < parts.size(); i++) {
            if (parts.get(i).text().length() > Reveal.MAX_NAME_CHARS) {
                return new ObservedCaller(digest, ObservedCaller.NOBODY.name(), plan, false);
            }
        }
        return new ObservedCaller(digest, () -> reveal.nameOf(parts), plan, false);
    }

    /** The short path for a key that code gives. It returns null if the rule needs more than the key and the cost. */
    public @Nullable Claim ofKey(ActiveRule active, Caller.Value key, long cost) {
        activity.note();
        return active.plainKey() == null || key.isMissing() || budgets.hasResolver() || !accessList.isEmpty()
                ? null
                : plain(active, key, cost, true);
    }

    private @Nullable Claim inFull(ActiveRule active, CallerContext context, CallOptions options) {
        Rule rule = active.rule();
        if (active.mode() == Mode.DISABLED || isExempt(rule, context)) {
            return null;
        }
        try {
            List<Caller.Value> read = valuesOf(rule, context, options);
            List<Caller.Value> readSharer = sharerOf(rule, context, options);
            watch(active, read, readSharer, context, options);
            List<Caller.Value> values = counted(read, rule, context);
            List<Caller.Value> sharer = withAddresses(readSharer, rule, context);
            Caller.Value missing = firstMissing(firstMissing(values) == null ? sharer : values);
            if (missing == null) {
                return claim(
                        active, callers.of(values), sharer.isEmpty() ? null : callers.of(sharer), context, options);
            }
            return rule.missingKey() == MissingKey.SKIP
                    ? null
                    : new Claim(
                            active.budgetOfPlan(null), "", 0, false, 0, List.of(), missing.text(), null, null, null);
        } catch (RuntimeException e) {
            if (active.mode() != Mode.SHADOW) {
                throw e;
            }
            active.watch().sawShadowFail(e);
            return null;
        }
    }

    private static void watch(
            ActiveRule active,
            List<Caller.Value> values,
            List<Caller.Value> sharer,
            CallerContext context,
            CallOptions options) {
        Rule rule = active.rule();
        Caller.Value missing = firstMissing(firstMissing(values) == null ? sharer : values);
        if (missing != null
                && rule.missingKey() == MissingKey.ADDRESS
                && Callers.fallback(context).equals(Callers.NOBODY)) {
            active.watch().sawNobody(missing);
        } else if (missing != null
                && rule.missingKey() == MissingKey.SKIP
                && rule.guardsLogin()
                && options.key() == null) {
            active.watch().sawUncountedLogin(missing);
        } else if (options.key() != null) {
            active.watch().sawStated(rule.hasOneBudget() ? sharer : values);
        } else if (!active.watch().isSatisfied()) {
            active.watch()
                    .sawOwn(Stream.concat(values.stream(), sharer.stream()).toList());
        }
    }

    /** Whom the rule counts this call as, whether or not it applies now. Null if it counts nobody. */
    public @Nullable Caller callerOf(Rule rule, CallerContext context, CallOptions options) {
        List<Caller.Value> values = counted(valuesOf(rule, context, options), rule, context);
        return firstMissing(values) == null ? callers.of(values) : null;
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
        Claim claim = new Claim(enforced, caller.digest(), 1, false);
        return attaches
                ? extended(
                        claim, new Extension.CallDetails(active, caller, null, new CallerContext() {}, plan, selection))
                : claim;
    }

    private static Claim extended(Claim plain, Extension.CallDetails call) {
        Claim claim = plain;
        for (Extension extension : call.rule().extensions()) {
            claim = extension.extend(claim, call);
        }
        return claim;
    }

    /** All that a reset of this caller clears. */
    public List<Bucket> countsOf(ActiveRule rule, Caller caller, CallerContext context, CallOptions options) {
        return budgets.countsOf(rule, caller, budgets.planOf(context, options.plan()));
    }

    private static List<Caller.Value> valuesOf(Rule rule, CallerContext context, CallOptions options) {
        if (options.key() == null || rule.hasOneBudget()) {
            return Callers.valuesOf(rule.key(), context);
        }
        List<Caller.Value> stated = options.key().get();
        return rule.loginName() == null
                ? stated
                : stated.stream().map(value -> Callers.underRule(value, rule)).toList();
    }

    /** Empty unless the rule has {@code fair-by}. */
    private static List<Caller.Value> sharerOf(Rule rule, CallerContext context, CallOptions options) {
        KeyPart fairBy = rule.fairBy();
        return fairBy == null
                ? List.of()
                : options.key() != null && rule.hasOneBudget()
                        ? options.key().get()
                        : List.of(Callers.valueOf(fairBy, context));
    }

    private List<Caller.Value> counted(List<Caller.Value> read, Rule rule, CallerContext context) {
        List<Caller.Value> values = withAddresses(read, rule, context);
        for (int i = 0; i < extensions.size() && rule.hasOwnCounter(); i++) {
            values = extensions.get(i).appliesTo(rule) ? extensions.get(i).counted(rule, values) : values;
        }
        return values;
    }

    private static List<Caller.Value> withAddresses(List<Caller.Value> values, Rule rule, CallerContext context) {
        return rule.missingKey() != MissingKey.ADDRESS || firstMissing(values) == null
                ? values
                : values.stream()
                        .map(value -> value.isMissing() ? Callers.fallback(context) : value)
                        .toList();
    }

    private static Caller.@Nullable Value firstMissing(List<Caller.Value> values) {
        for (int i = 0; i < values.size(); i++) {
            if (values.get(i).isMissing()) {
                return values.get(i);
            }
        }
        return null;
    }

    private @Nullable Claim claim(
            ActiveRule active, Caller caller, @Nullable Caller sharer, CallerContext context, CallOptions options) {
        Rule rule = active.rule();

        // The plan is read only once, since it may come from a bean.
        String plan = rule.isDividedByPlan()
                ? Objects.requireNonNullElse(budgets.planOf(context, options.plan()), "")
                : options.plan();
        Selection selection = rule.hasOwnCounter() ? budgets.explain(active, caller, context, plan) : null;
        Budget budget = selection == null ? budgets.select(active, caller, context, plan) : selection.budget();
        long cost = Claim.checkCost(
                options.cost() == null
                        ? rule.costOf(context.method())
                        : options.cost().getAsLong());
        if (budget.limits().isEmpty() && reveal == null) {
            return null;
        }
        // If all callers have one budget, insight is more useful for the callers who share it.
        Caller watched = sharer != null && rule.hasOneBudget() ? sharer : caller;
        String planName = reveal == null ? "" : active.planWith(budget);
        Duration maxWait = Objects.requireNonNullElse(options.maxWait(), rule.maxWait());
        long waitMicros = maxWait.isZero() || budget.isShadow() || rule.isAdaptive() ? 0 : MicroClock.micros(maxWait);
        if (rule.algorithm() == Algorithm.LEAKY_BUCKET) {
            budget = options.maxWait() == null || budget.isShadow() ? budget : budget.delayingAtMost(waitMicros);
            // A leaky bucket gives each request its own delay, so the claim needs a wait queue only for slots.
            waitMicros = budget.hasSlots() ? waitMicros : 0;
        }
        Claim claim = new Claim(
                        budget,
                        caller.digest(),
                        cost,
                        options.cost() != null,
                        waitMicros,
                        rule.announcesCallers() ? caller.texts() : List.of(),
                        null,
                        null,
                        null,
                        reveal == null ? null : identity(watched.digest(), watched.parts(), planName, reveal))
                .from(() -> context.valueOf(KeySource.IP));
        return active.extensions().isEmpty()
                ? claim
                : extended(claim, new Extension.CallDetails(active, caller, sharer, context, plan, selection));
    }

    private static boolean isExempt(Rule rule, CallerContext context) {
        Exemption exempt = rule.exempt();
        if (exempt == null) {
            return false;
        }
        String address = context.address();
        return (address != null && exempt.addresses().test(address))
                || (rule.exemptsLogins() && !Collections.disjoint(exempt.authorities(), context.authorities()));
    }
}
