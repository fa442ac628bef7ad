package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Reveal;
import dev.ratelimit.internal.changes.Changes;
import dev.ratelimit.internal.changes.Erasure;
import dev.ratelimit.internal.changes.Replica;
import dev.ratelimit.internal.changes.RuleHistory;
import dev.ratelimit.internal.config.RuleReader;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.CallerOverride;
import dev.ratelimit.internal.rulebook.Resets;
import dev.ratelimit.internal.rulebook.RuleChange;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.settings.ChangedSettings;
import dev.ratelimit.internal.settings.PropertyNames;
import dev.ratelimit.internal.store.FoundCaller;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Checks, makes and logs each change, for the endpoints and for code alike. A caller is logged as a digest unless their name is
 * revealed.
 *
 * @param reveal for blocks and exemptions
 * @param revealUnderRules for all else
 */
public record Admin(
        Rulebook rulebook,
        Changes changes,
        Resets resets,
        AccessTargets targets,
        Eraser eraser,
        Reveal reveal,
        Reveal revealUnderRules) {

    static final int MAX_CALLERS = 10_000;
    private static final String ALL_CALLERS = "*";

    /** {@code outlasted} are the digests of those whose earlier entry lasts longer, and stands. */
    record Listing(List<AccessTargets.Target> targets, Set<String> outlasted) {}

    /** How many different callers were erased, and where their name may still stand. */
    record Forgotten(long callers, List<String> notes) {}

    CallerNames names() {
        return targets.names();
    }

    Changes.History changeRule(
            String rule,
            Map<String, ? extends @Nullable Object> given,
            @Nullable Long version,
            boolean isDryRun,
            Change change) {
        Map<String, @Nullable List<String>> settings = ChangedSettings.read(given);
        List<String> said = new ArrayList<>();
        settings.forEach((name, values) -> said.add(Text.quote(
                name + (values == null ? " back" : "=" + String.join(", ", ChangedSettings.shown(name, values))))));
        return changeRule(
                rule,
                RuleHistory.Edit.of(settings, change.lifetime()),
                version,
                isDryRun,
                change,
                "set " + String.join(", ", said) + change.length());
    }

    Changes.History restoreRule(String rule, long restored, @Nullable Long version, boolean isDryRun, Change change) {
        Changes.History result = changeRule(
                rule,
                RuleHistory.Edit.restoring(restored),
                version,
                isDryRun,
                change,
                restored == 0 ? "took all changes back" : "restored version " + restored);
        if (result.versions().versions().isEmpty() && rulebook.find(rule) == null) {
            throw Rulebook.unknown(rule, rulebook.configured().keySet());
        }
        return result;
    }

    private Changes.History changeRule(
            String rule, RuleHistory.Edit edit, @Nullable Long version, boolean isDryRun, Change change, String what) {
        checkName(rule);
        Changes.History result = changes.changeRule(rule, edit, version, change.note(null), isDryRun);
        if (!isDryRun) {
            log(
                    change,
                    what + ", and it is at version "
                            + result.versions().latest().version(),
                    rule,
                    null);
        }
        return result;
    }

    /** A new rule must be able to stand in the YAML beside the others. */
    void checkName(String rule) {
        if (rulebook.find(rule) != null || changes.replica().rules().containsKey(rule)) {
            return;
        }
        RuleReader.checkName(rule);
        for (String other : rulebook.configured().keySet()) {
            if (PropertyNames.uniform(other).equals(PropertyNames.uniform(rule))) {
                throw new InvalidSettingException(
                        "Spring reads " + Text.quote(other) + " and " + Text.quote(rule) + " as one name.",
                        "Write " + Text.quote(other) + ", or give the new rule another name.");
            }
        }
    }

    /** A whole rule's override is a change of two of its settings. */
    void overrideRule(String rule, @Nullable List<Limit> limits, @Nullable Mode mode, Change change) {
        Map<String, @Nullable List<String>> settings = new LinkedHashMap<>();
        Optional.ofNullable(limits).ifPresent(given -> settings.put(RuleChange.LIMIT, Views.limits(given)));
        Optional.ofNullable(mode).ifPresent(given -> settings.put(RuleChange.MODE, List.of(Text.spell(given))));
        changeRule(
                rule,
                RuleHistory.Edit.replacing(settings, now -> Changes.endOf(change.lifetime(), now)),
                null,
                false,
                change,
                "overrode" + (limits == null ? "" : " limit=" + spell(limits))
                        + (mode == null ? "" : " mode=" + Text.spell(mode)) + change.length());
    }

    /** A dry run of {@link #overrideRule}, after whose end no earlier change comes back. */
    Changes.History previewOverride(String rule, Map<String, ? extends @Nullable Object> given, Change change) {
        RuleHistory.Edit edit =
                RuleHistory.Edit.replacing(ChangedSettings.read(given), now -> Changes.endOf(change.lifetime(), now));
        return changeRule(rule, edit, null, true, change, "");
    }

    private static String spell(List<Limit> limits) {
        return String.join(", ", Views.limits(limits));
    }

    static List<Limit> limitsOf(Rule rule, String text) {
        return InvalidSettingException.at("limit", () -> rule.readLimits(text));
    }

    /** Reads a caller who is to get limits of their own. */
    Caller callerToOverride(Rule rule, String name) {
        if (rule.isAdaptive()) {
            throw new InvalidSettingException("caller: An adaptive rule has one limit for everyone.", "Leave it out.");
        }
        return CallerNames.checkIsOne(names().readCounted(name, rule, rulebook.keysOf(rule)));
    }

    void overrideCaller(String rule, Caller caller, List<Limit> limits, Change change) {
        Rule keyed = rulebook.get(rule).rule();
        changes.override(
                rule,
                caller,
                CallerOverride.of(spell(limits), caller, keyed, rulebook.keysOf(keyed)),
                change.lifetime(),
                change.note(revealUnderRules.nameOf(caller.parts())));
        log(change, "overrode limit=" + spell(limits) + change.length(), rule, caller);
    }

    /** Whether the store has changes for a rule that this node lacks. */
    boolean isOrphaned(String rule) {
        Replica replica = changes.replica();
        return rulebook.find(rule) == null
                && (replica.rules().containsKey(rule) || replica.overrides().containsKey(rule));
    }

    /** Gives whether there was one. The overrides of a rule that has left the configuration can still be removed. */
    boolean removeOverride(String rule, @Nullable String callerName, Change change) {
        Replica replica = changes.replica();
        boolean isOrphaned = isOrphaned(rule);
        Rule keyed = isOrphaned
                ? Rule.inline(rule, rule, List.of(), FailurePolicy.LOCAL)
                : rulebook.get(rule).rule();
        // Only on request, since in a rolling deploy other nodes may have the rule that this one lacks.
        if (isOrphaned && ALL_CALLERS.equals(callerName)) {
            boolean existed = changes.removeOverrides(rule);
            log(change, "removed all callers' overrides", rule, null);
            return existed;
        }
        if (callerName == null) {
            RuleChange stored = replica.rules().get(rule);
            if (!isOrphaned && stored != null && stored.base() == RuleChange.Base.NONE) {
                throw new InvalidSettingException(
                        "Rule '" + rule + "' was made at run time, so it has no configured limit to go back to.",
                        "Restore an earlier version, or delete the rule, at ratelimitrules/" + rule + ".");
            }
            Map<String, @Nullable List<String>> back = new HashMap<>();
            back.put(RuleChange.LIMIT, null);
            back.put(RuleChange.MODE, null);
            return (!isOrphaned || stored != null)
                    && changeRule(rule, RuleHistory.Edit.of(back, null), null, false, change, "removed the override")
                            .isNew();
        }
        Caller caller = names().read(callerName, keyed, rulebook.keysOf(keyed));
        boolean existed = changes.removeOverride(rule, caller.digest());
        Caller exact = names().readExactly(callerName);
        if (changes.overrideOf(rule, exact.digest()) != null) {
            existed |= changes.removeOverride(rule, exact.digest());
        }
        log(change, "removed the override", rule, caller);
        return existed;
    }

    /** All callers are checked before any is stored. */
    Listing list(AccessEntry.Action action, Collection<String> callers, Change change) {
        List<AccessTargets.Target> read = readAll(callers, caller -> target(action, caller));
        Set<String> outlasted = changes.list(
                action,
                read.stream()
                        .map(each -> new Changes.Listed(
                                each.caller(),
                                each.shape(),
                                change.note(reveal.nameOf(each.caller().parts()))))
                        .toList(),
                change.lifetime());
        if (outlasted.size() < read.size()) {
            change.log(
                    read.size() == 1 ? subjectOf(read.get(0).caller()) : "list of " + read.size() + " callers",
                    (action == AccessEntry.Action.BLOCK ? "blocked them" : "exempted them") + change.length());
        }
        return new Listing(read, outlasted);
    }

    private static <T> List<T> readAll(Collection<String> callers, Function<String, T> reader) {
        if (callers.isEmpty() || callers.size() > MAX_CALLERS) {
            throw new InvalidSettingException(
                    "callers: There are " + callers.size() + ".", "Give 1 to " + MAX_CALLERS + " at a time.");
        }
        List<T> read = new ArrayList<>();
        for (String caller : callers) {
            read.add(
                    callers.size() == 1
                            ? reader.apply(caller)
                            : InvalidSettingException.at("callers[" + read.size() + "]", () -> reader.apply(caller)));
        }
        return read;
    }

    /** The log has no name, whatever is revealed. */
    Forgotten forget(Collection<String> callers, Change change) {
        if (change.lifetime() != null) {
            throw new InvalidSettingException("expiresIn: An erasure has no end.", "Leave it out.");
        }
        List<Eraser.Subject> read = readAll(callers, eraser::read);
        Erasure erasure = eraser.erase(read);
        List<String> notes = eraser.notesOn(erasure);
        change.blankedBy(erasure)
                .log(
                        read.size() == 1
                                ? Change.caller(null, read.get(0).caller().digest())
                                : "list of " + read.size() + " callers",
                        "erased them" + (notes.isEmpty() ? "" : " (" + String.join(" ", notes) + ")"));
        return new Forgotten(
                read.stream().map(Eraser.Subject::caller).distinct().count(), notes);
    }

    AccessTargets.Target target(AccessEntry.Action action, String caller) {
        AccessTargets.Target target = targets.read(caller, true);
        CallerNames.checkIsOne(target.caller());
        if (action == AccessEntry.Action.EXEMPT
                && target.shape().sources().stream().anyMatch(source -> source.type() == KeySource.Type.LOGIN_NAME)) {
            throw new InvalidSettingException(
                    "caller: Anyone can type a login name, and no exemption lifts a login rule.",
                    "Exempt user=NAME. To let them try again, reset their usage under the login rule.");
        }
        return target;
    }

    private String subjectOf(Caller caller) {
        return Change.caller(reveal.nameOf(caller.parts()), caller.digest());
    }

    static AccessEntry.Action actionOf(@Nullable String text) {
        return choice("action", text, AccessEntry.Action.class);
    }

    static <E extends Enum<E>> E choice(String field, @Nullable String text, Class<E> choices) {
        return Text.constant(choices, Objects.requireNonNullElse(text, ""))
                .orElseThrow(() -> new InvalidSettingException(
                        field + ": " + (text == null ? "It is missing." : Text.quote(text) + " is not a choice."),
                        Text.useOneOf(choices)));
    }

    static String nounOf(AccessEntry.@Nullable Action action) {
        return action == null ? "block or exemption" : action == AccessEntry.Action.BLOCK ? "block" : "exemption";
    }

    boolean lift(String name, AccessEntry.@Nullable Action action, Change change) {
        Caller caller = targets.read(name, false).caller();
        boolean existed = changes.lift(caller.digest(), action);
        Caller exact = names().readExactly(name);
        if (!exact.equals(caller)) {
            existed |= changes.lift(exact.digest(), action);
        }
        change.log(subjectOf(caller), "lifted their " + nounOf(action));
        return existed;
    }

    /** Clears the caller's state under every plan. Slots stay, since their work is still running. */
    void clear(String rule, String callerName, boolean banOnly, Change change) {
        ActiveRule active = rulebook.get(rule);
        Caller caller = names().readCountedOrPart(callerName, active.rule(), rulebook.keysOf(active.rule()));
        List<FoundCaller> cleared = new ArrayList<>(resets.clear(active, caller, null, banOnly));
        cleared.add(new FoundCaller(caller, null));
        changes.announceReset(rule, resets.bucketsOf(active, cleared, banOnly));
        log(change, banOnly ? "lifted the ban" : "reset the usage", rule, caller);
    }

    private void log(Change change, String what, String rule, @Nullable Caller caller) {
        change.log(
                "rule '" + rule + "'"
                        + (caller == null
                                ? ""
                                : ", " + Change.caller(revealUnderRules.nameOf(caller.parts()), caller.digest())),
                what);
    }
}
