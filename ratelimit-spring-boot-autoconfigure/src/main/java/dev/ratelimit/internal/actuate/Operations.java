package dev.ratelimit.internal.actuate;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.engine.RefusedCallers;
import dev.ratelimit.internal.engine.Router;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.CallerOverride;
import dev.ratelimit.internal.rulebook.CallerTable;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Resets;
import dev.ratelimit.internal.rulebook.RuleOverrides;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.store.StoreUnavailableException;
import dev.ratelimit.internal.store.Verdict;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionException;
import org.jspecify.annotations.Nullable;

/** What an operator can see of the rules and of a caller under one, also after a change. */
public record Operations(Admin admin, RefusedCallers refused, StoreStatus status, Claims claims) {

    private static final int MOST_REFUSED = 20;

    Rulebook rulebook() {
        return admin.rulebook();
    }

    Resets resets() {
        return admin.resets();
    }

    Map<String, Object> overview() {
        Map<String, Object> rules = new LinkedHashMap<>();
        OverrideViews overrides = new OverrideViews(admin.changes());
        rulebook()
                .all()
                .forEach(active -> rules.put(
                        active.rule().name(),
                        overrides.addedTo(Views.rule(active), active.rule().name())));
        Map<String, Object> view = status.details();
        view.put("warnings", rulebook().warnings().standing());
        view.put(
                "mostRefused",
                refused.top(MOST_REFUSED).stream().map(Views::offender).toList());
        view.put("rules", rules);
        return view;
    }

    Map<String, Object> rule(String rule) {
        Map<String, Object> view = admin.isOrphaned(rule)
                ? Views.of("notes", List.of("This node has no such rule, so these overrides have no effect."))
                : Views.rule(rulebook().get(rule));
        return new OverrideViews(admin.changes()).addedTo(view, rule);
    }

    Map<String, Object> standing(String rule, String callerName, @Nullable String plan) {
        ActiveRule active = rulebook().get(rule);
        Caller caller = callerOrPartOf(callerName, active.rule());
        PartLookUp others = new PartLookUp(resets(), claims, admin.revealUnderRules());
        if (CallerNames.isOnlyAPart(caller, active.rule(), rulebook().keysOf(active.rule()))) {
            return others.standing(active, caller, plan);
        }
        Claim claim = claims.ofLookUp(active, caller, plan);
        Budget budget = claim.budget();
        if (budget.isAdaptive()) {
            throw new InvalidSettingException("caller: An adaptive rule keeps no count for a caller.", "Leave it out.");
        }

        try {
            Verdict peeked = peek(claim);
            Map<String, Object> view = Views.standing(peeked);
            if (refuses(peeked, active.rule().costRange().getMin())) {
                view.put("allowed", false);
            }
            others.addTo(view, active, caller, plan);
            boolean isUnlisted = plan != null && !active.listsPlan(plan);
            return noted(view, isUnlisted, "The rule lists no such plan, so this is under its own limit.");
        } catch (CompletionException e) {
            throw new StoreUnavailableException("The store is unavailable", e);
        }
    }

    /** Whether a call of this cost would be refused. A look-up asks for one unit, which may fit though no real call does. */
    boolean refuses(Verdict peeked, long cost) {
        Claim claim = peeked.claim();
        return peeked.blocks()
                || (cost > 1 && peek(claim.with(claim.budget(), cost)).blocks());
    }

    Verdict peek(Claim claim) {
        BucketAdmin buckets = resets().admin();
        try {
            // When a limit of zero ends is known to this node, and not to the store.
            return (claim.budget().isBlock() ? new Router(buckets.stores()).peek(claim) : buckets.peek(claim)).join();
        } catch (CompletionException e) {
            throw new StoreUnavailableException("The store is unavailable", e);
        }
    }

    /** A block belongs to no rule, so the store's answer under one knows nothing of it. */
    Map<String, Object> standingWithBlock(String rule, String callerName, @Nullable String plan) {
        Map<String, Object> view = standing(rule, callerName, plan);
        Caller caller = callerOrPartOf(callerName, rulebook().get(rule).rule());
        AccessEntry entry = claims.accessList()
                .find(new AccessTargets.Target(caller, AccessEntry.Shape.UNKNOWN).asContext(), true, List.of(caller));
        boolean isBlocked = entry != null && entry.action() == AccessEntry.Action.BLOCK;
        if (isBlocked) {
            view.put("allowed", false);
        }
        return noted(
                view, isBlocked, "An operator has blocked them. To see the block, look them up at ratelimitcallers.");
    }

    Caller callerOrPartOf(String name, Rule rule) {
        return admin.names().readCountedOrPart(name, rule, rulebook().keysOf(rule));
    }

    private static Map<String, Object> noted(Map<String, Object> view, boolean applies, String note) {
        if (applies) {
            view.put("notes", List.of(note));
        }
        return view;
    }

    Map<String, Object> override(
            String rule, @Nullable String callerName, @Nullable String limit, @Nullable String mode, Change change) {
        ActiveRule before = rulebook().get(rule);
        if (limit == null && mode == null) {
            throw new InvalidSettingException("There is nothing to override.", "Give limit or mode.");
        }
        if (callerName != null && mode != null) {
            throw new InvalidSettingException(
                    "mode: It can't be set for one caller.", "Give the caller the limit unlimited.");
        }
        Caller caller = callerName == null ? null : admin.callerToOverride(before.rule(), callerName);
        List<Limit> read = limit == null ? null : Admin.limitsOf(before.rule(), limit);
        Mode newMode = mode == null ? null : RuleOverrides.modeOf(mode);
        CallerTable.Item<CallerOverride> earlier =
                caller == null ? null : admin.changes().overrideOf(rule, caller.digest());
        if (caller == null) {
            admin.overrideRule(rule, read, newMode, change);
        } else {
            admin.overrideCaller(rule, caller, requireNonNull(read), change);
        }
        Map<String, Object> view = rule(rule);
        if (read != null) {
            OverrideNotes notes = new OverrideNotes(
                    before, caller, earlier == null ? null : earlier.value().limit(), read);
            view.put("replaces", notes.replaces());
            view.put("notes", notes.notes(rulebook().get(rule).mode()));
        }
        noted(
                view,
                BilledRule.isBilled(before.rule()) && newMode == Mode.DISABLED,
                "A disabled rule bills nothing. To refuse nobody and still count, use the mode shadow.");
        return view;
    }

    Map<String, Object> removeOverride(String rule, @Nullable String callerName, Change change) {
        boolean existed = admin.removeOverride(rule, callerName, change);
        return rulebook().find(rule) == null
                ? Map.of()
                : noted(rule(rule), !existed, "There was no such override. Those in force are under overrides.");
    }

    Map<String, Object> clear(String rule, String callerName, boolean banOnly, Change change) {
        ActiveRule active = rulebook().get(rule);
        admin.clear(rule, callerName, banOnly, change);
        return noted(
                noted(
                        standing(rule, callerName, null),
                        !banOnly && BilledRule.isBilled(active.rule()),
                        "What is billed stays. To correct it, post an adjustment. To give the customer more, grant credit."),
                banOnly && active.rule().ban().isZero(),
                "The rule has no ban. To clear the count, delete usage.");
    }
}
