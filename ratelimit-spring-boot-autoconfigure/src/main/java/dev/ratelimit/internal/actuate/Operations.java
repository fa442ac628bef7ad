package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Reveal;
import dev.ratelimit.internal.engine.RefusedCallers;
import dev.ratelimit.internal.engine.Router;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Note;
import dev.ratelimit.internal.rulebook.Overrides;
import dev.ratelimit.internal.rulebook.Resets;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletionException;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** What an operator can see and change. Each change is logged, with the caller as a digest unless their name is revealed. */
public record Operations(
        Rulebook rulebook,
        Resets resets,
        RefusedCallers refused,
        Overrides overrides,
        StoreStatus status,
        CallerNames names,
        Claims claims,
        Reveal reveal) {

    private static final int MOST_REFUSED = 20;

    Map<String, Object> overview() {
        Map<String, Object> rules = new LinkedHashMap<>();
        Map<String, List<Overrides.Item>> byRule =
                overrides.items().stream().collect(Collectors.groupingBy(Overrides.Item::rule));
        for (ActiveRule active : rulebook.all()) {
            String name = active.rule().name();
            rules.put(name, Views.rule(active, overrides, byRule.getOrDefault(name, List.of())));
        }
        Map<String, Object> view = status.details();
        view.put("warnings", rulebook.warnings().standing());
        view.put(
                "mostRefused",
                refused.top(MOST_REFUSED).stream().map(Views::offender).toList());
        view.put("rules", rules);
        return view;
    }

    Map<String, Object> rule(String rule) {
        return Views.rule(rulebook.get(rule), overrides, overrides.items());
    }

    Map<String, Object> standing(String rule, String callerName, @Nullable String plan) {
        ActiveRule active = rulebook.get(rule);
        Caller caller = callerOrPartOf(callerName, active.rule());
        PartLookUp others = new PartLookUp(resets, claims, reveal);
        if (CallerNames.isOnlyAPart(caller, active.rule(), rulebook.keysOf(active.rule()))) {
            return others.standing(active, caller, plan);
        }
        BucketAdmin admin = resets.admin();
        Claim claim = claims.ofLookUp(active, caller, plan);
        Budget budget = claim.budget();
        if (budget.isAdaptive()) {
            throw new InvalidSettingException("caller: An adaptive rule keeps no count for a caller.", "Leave it out.");
        }

        try {
            // When a block ends is known to this node, and not to the store.
            Map<String, Object> view = Views.standing(
                    (budget.isBlock() ? new Router(admin.stores()).peek(claim) : admin.peek(claim)).join());
            others.addTo(view, active, caller, plan);
            boolean isUnlisted = plan != null && !active.plans().containsKey(plan.toLowerCase(Locale.ROOT));
            return noted(view, isUnlisted, "The rule lists no such plan, so this is under its own limit.");
        } catch (CompletionException e) {
            throw new StoreUnavailableException("The store is unavailable", e);
        }
    }

    Caller callerOf(String name, Rule rule) {
        return names.readCounted(name, rule, rulebook.keysOf(rule));
    }

    Caller callerOrPartOf(String name, Rule rule) {
        return names.readCountedOrPart(name, rule, rulebook.keysOf(rule));
    }

    private static Map<String, Object> noted(Map<String, Object> view, boolean applies, String note) {
        if (applies) {
            view.put("notes", List.of(note));
        }
        return view;
    }

    Map<String, Object> override(
            String rule, @Nullable String callerName, @Nullable String limit, @Nullable String mode, Change change) {
        ActiveRule before = rulebook.get(rule);
        Rule configured = before.rule();
        if (limit == null && mode == null) {
            throw new InvalidSettingException("There is nothing to override.", "Give limit or mode.");
        }
        if (callerName != null && configured.isAdaptive()) {
            throw new InvalidSettingException("caller: An adaptive rule has one limit for everyone.", "Leave it out.");
        }
        if (callerName != null && mode != null) {
            throw new InvalidSettingException(
                    "mode: It can't be set for one caller.", "Give the caller the limit unlimited.");
        }
        Caller named = callerName == null ? null : callerOf(callerName, configured);
        String caller = named == null ? null : named.digest();
        List<Limit> read =
                limit == null ? null : InvalidSettingException.at("limit", () -> configured.readLimits(limit));
        if (named == null
                && read != null
                && change.lifetime() == null
                && configured.countsRejections()
                && read.stream().anyMatch(each -> each.count() == 0)) {
            throw new InvalidSettingException(
                    "limit: It would keep operators from logging in too, for good.", "Give it an end, with expiresIn.");
        }
        String limits = read == null ? null : String.join(", ", Views.limits(read));
        Mode newMode = mode == null ? null : mode(mode);
        String revealed = named == null ? null : reveal.nameOf(named.parts());
        overrides.put(
                rule,
                caller,
                limits,
                newMode,
                change.lifetime(),
                new Note(Objects.toString(revealed, ""), change.reason()));
        String what = "overrode" + (limits == null ? "" : " limit=" + limits)
                + (newMode == null ? "" : " mode=" + Text.spell(newMode))
                + change.length();
        log(change, what, rule, named);
        Map<String, Object> view = rule(rule);
        if (read != null) {
            OverrideNotes notes = new OverrideNotes(before, caller, read);
            view.put("replaces", notes.replaces());
            view.put("notes", notes.notes(rulebook.get(rule).mode()));
        }
        noted(
                view,
                BilledRule.isBilled(configured) && newMode == Mode.DISABLED,
                "A disabled rule bills nothing. To refuse nobody and still count, use the mode shadow.");
        return view;
    }

    private static Mode mode(String text) {
        return Text.constant(Mode.class, text)
                .orElseThrow(() -> new InvalidSettingException(
                        "mode: " + Text.quote(text) + " is not a mode.", "Use enforce, shadow or disabled."));
    }

    Map<String, Object> removeOverride(String rule, @Nullable String callerName, Change change) {
        ActiveRule active = rulebook.find(rule);
        // The overrides of a rule that has left the configuration can still be removed.
        boolean orphaned = active == null
                && overrides.items().stream().anyMatch(item -> item.rule().equals(rule));
        Rule keyed = orphaned
                ? Rule.inline(rule, rule, List.of(), FailurePolicy.LOCAL)
                : rulebook.get(rule).rule();
        Caller named = callerName == null ? null : names.read(callerName, keyed, rulebook.keysOf(keyed));
        String caller = named == null ? null : named.digest();
        boolean existed = overrides.items().stream()
                .anyMatch(item -> item.rule().equals(rule) && Objects.equals(item.caller(), caller));
        overrides.remove(rule, caller);
        log(change, "removed the override", rule, named);
        return orphaned
                ? Map.of()
                : noted(rule(rule), !existed, "There was no such override. Those in force are under overrides.");
    }

    /** Clears the caller's state under every plan. Slots stay, since their work is still running. */
    Map<String, Object> clear(String rule, String callerName, boolean banOnly, Change change) {
        ActiveRule active = rulebook.get(rule);
        Caller caller = callerOrPartOf(callerName, active.rule());
        resets.clear(active, caller, null, banOnly);
        log(change, banOnly ? "lifted the ban" : "reset the usage", rule, caller);
        return noted(
                noted(
                        standing(rule, callerName, null),
                        !banOnly && BilledRule.isBilled(active.rule()),
                        "What is billed stays. To correct it, post an adjustment. To give the customer more, grant credit."),
                banOnly && active.rule().ban().isZero(),
                "The rule has no ban. To clear the count, delete usage.");
    }

    private void log(Change change, String what, String rule, @Nullable Caller caller) {
        change.log(
                "rule '" + rule + "'"
                        + (caller == null ? "" : ", " + Change.caller(reveal.nameOf(caller.parts()), caller.digest())),
                what);
    }
}
