package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.changes.Changes;
import dev.ratelimit.internal.changes.Replica;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.CallerOverride;
import dev.ratelimit.internal.rulebook.CallerTable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.CollectionUtils;

/** Checks a block, an exemption, an override or an erasure as the change itself will, and says what it would do. */
record CallerPreviews(CallerOperations callers, Replay replay, Times times) {

    private Admin admin() {
        return callers.operations().admin();
    }

    Map<String, Object> entry(PageViews.Query query) {
        AccessEntry.Action action = Admin.actionOf(query.action());
        AccessTargets.Target target = admin().target(action, query.callerName());
        Duration lifetime = times.lifetime(query.expiresIn(), null);
        Replica replica = admin().changes().replica();
        CallerTable.Item<?> earlier =
                replica.accessList().table(action).get(target.caller().digest());
        List<String> notes = new ArrayList<>(callers.notesOn(action, target));
        boolean isOutlasted = earlier != null && earlier.endsAtMicros() > Changes.endOf(lifetime, replica.nowMicros());
        if (earlier != null) {
            notes.add(
                    isOutlasted
                            ? "Their present " + Admin.nounOf(action)
                                    + " lasts longer, and stands. To shorten it, lift it first."
                            : "It replaces their present " + Admin.nounOf(action) + ".");
        }
        return Views.of("changesNothing", isOutlasted, "notes", notes);
    }

    /** What lifting would end. */
    Map<String, Object> presentEntry(PageViews.Query query) {
        String name = query.callerName();
        List<String> digests = List.of(
                admin().targets().read(name, false).caller().digest(),
                admin().names().readExactly(name).digest());
        return Views.of(
                "present", CollectionUtils.firstElement(callers.views(Admin.actionOf(query.action()), digests)));
    }

    /** What removing the override would end. */
    Map<String, Object> presentOverride(PageViews.Query query) {
        Rule rule = admin().rulebook().get(query.ruleName()).rule();
        String name = query.callerName();
        Caller caller = admin().names().read(name, rule, admin().rulebook().keysOf(rule));
        CallerTable.Item<CallerOverride> own = admin().changes().overrideOf(rule.name(), caller.digest());
        return Views.of(
                "present",
                overrideOf(rule, caller, admin().names().readExactly(name)),
                "notes",
                own != null && hasOtherPeriod(rule, own.value())
                        ? List.of("If their usual allowance has another period, their next call moves the end of the"
                                + " current billing period. A period that has ended stays ended.")
                        : List.of());
    }

    private static boolean hasOtherPeriod(Rule rule, CallerOverride override) {
        try {
            return ChangeEffects.hasOtherPeriod(rule, rule.readLimits(override.limit()));
        } catch (InvalidSettingException hasNoEffect) {
            return false;
        }
    }

    private @Nullable Map<String, Object> overrideOf(Rule rule, Caller... spellings) {
        return CollectionUtils.firstElement(new OverrideViews(admin().changes())
                .ofCallers(rule.name(), Stream.of(spellings).map(Caller::digest).toList()));
    }

    Map<String, Object> override(PageViews.Query query) {
        ActiveRule active = admin().rulebook().get(query.ruleName());
        Rule rule = active.rule();
        Caller caller = admin().callerToOverride(rule, query.callerName());
        List<Limit> limits = Admin.limitsOf(rule, Objects.toString(query.limit(), ""));
        List<Limit> before =
                CallerUnderRule.limitsIn(CallerUnderRule.peek(callers.operations(), active, caller, query.plan()));
        CallerTable.Item<CallerOverride> earlier = admin().changes().overrideOf(rule.name(), caller.digest());
        ChangeEffects effects = ChangeEffects.ofOverride(rule, before, limits);
        List<String> notes = effects.notes();
        notes.addAll(new OverrideNotes(
                        active, caller, earlier == null ? null : earlier.value().limit(), limits)
                .notes(active.mode(), before));
        return Views.of(
                "before",
                        earlier == null && CallerUnderRule.needsName(callers.operations(), rule, caller)
                                ? null
                                : Views.limits(before),
                "isPlanAssumed",
                        query.plan() == null
                                && earlier == null
                                && !rule.plans().isEmpty()
                                && !BilledRule.isBilled(rule),
                "present", overrideOf(rule, caller),
                "after", Views.limits(limits),
                "notes", notes,
                "irreversible", effects.irreversible(),
                "replay", replay.ofCaller(rule, caller, limits, before, query.window()));
    }

    Map<String, Object> forget(String name) {
        List<String> digests =
                List.of(admin().targets().read(name, false).caller().digest());
        return Views.of(
                "billedRules", admin().eraser().read(name).customers().keySet(), "entries", callers.views(digests));
    }
}
