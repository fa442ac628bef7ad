package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.billing.LedgerBilling;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.changes.Changes;
import dev.ratelimit.internal.changes.Erasure;
import dev.ratelimit.internal.engine.RefusedCallers;
import dev.ratelimit.internal.insight.Insight;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.Resets;
import dev.ratelimit.internal.rulebook.RuleChange;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.FoundCaller;
import dev.ratelimit.internal.store.ResetCallers;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Erases callers from every place that keeps a name or a count: the ledgers, the buckets, the changes, insight's summaries and
 * this node's memory. All that can refuse is asked before anything is erased, and each step can be repeated after a failure.
 *
 * @param insight null while it is off
 * @param dropFromMemory takes callers out of this node's in-memory store, which keeps buckets under their names
 */
public record Eraser(
        AccessTargets targets,
        Changes changes,
        Resets resets,
        LedgerBilling billing,
        @Nullable Insight insight,
        RefusedCallers refused,
        Consumer<Set<Caller>> dropFromMemory) {
    private static final int MAX_NOTES = 10;

    /**
     * One caller who is to be forgotten.
     *
     * @param spellings all that the rules count them as
     * @param customers their name under each billed rule that counts them
     */
    record Subject(Caller caller, Set<Caller> spellings, Map<String, String> customers) {}

    private Rulebook rulebook() {
        return targets.rulebook();
    }

    /** Refuses a caller who can't be erased whole, or whom a ledger still needs. */
    Subject read(String name) {
        AccessTargets.Target target = targets.read(name, false);
        Caller caller = target.caller();
        if (targets.isWiderThanAKey(target)) {
            throw new InvalidSettingException(
                    "caller: A range can't be erased, since counts are kept for each address.",
                    "Give its addresses. To remove a range's block or exemption, lift it.");
        }
        if (caller.parts().isEmpty()
                || caller.parts().stream().anyMatch(part -> part.text().isEmpty())) {
            throw new InvalidSettingException(
                    "caller: Only a caller who is named can be erased everywhere.",
                    "Give their key's value, such as user=ann.");
        }
        Subject subject = new Subject(caller, new LinkedHashSet<>(List.of(caller)), new LinkedHashMap<>());
        subject.spellings().add(targets.names().readExactly(name));
        rulebook().all().forEach(active -> addSpellings(name, active.rule(), subject));
        rulebook().applied().forEach((rule, change) -> checkHasNoPlan(subject, rule, change));
        subject.customers().forEach(billing::checkIdle);
        return subject;
    }

    /** Under {@code plan: claim:org}, the setting {@code plans.acme} names that organisation. */
    private void checkHasNoPlan(Subject subject, String rule, RuleChange change) {
        ActiveRule active = rulebook().find(rule);
        for (KeySource source :
                active == null ? List.<KeySource>of() : resets.budgets().planSourcesOf(active.rule())) {
            for (RuleChange.Setting setting : change.settings()) {
                String[] name = setting.name().split("\\.", 2);
                if (setting.isPlan()
                        && subject.spellings().stream()
                                .anyMatch(caller -> caller.source().equals(source.tag())
                                        && caller.text().equalsIgnoreCase(name[1]))) {
                    throw new InvalidSettingException(
                            "caller: Rule '" + rule + "' has a plan of their name.",
                            "Remove that first, at ratelimitrules/" + rule + ".");
                }
            }
        }
    }

    /** Only a person can tell whether a word in a path means the caller, so such a setting stays and is reported. */
    List<String> notesOn(Erasure erasure) {
        return new TreeMap<>(changes.replica().rules())
                .entrySet().stream()
                        .filter(each -> each.getValue().settings().stream().anyMatch(erasure::hasWordOfOne))
                        .limit(MAX_NOTES)
                        .map(
                                each -> "A changed setting of rule '" + erasure.blanked(each.getKey())
                                        + "' has their name as a word, and stays. If it means them, change it and forget them again.")
                        .toList();
    }

    private void addSpellings(String name, Rule rule, Subject subject) {
        Callers callers = resets.callers();
        List<List<List<KeySource>>> keys = rulebook().keysOf(rule);
        Caller counted = targets.names().read(name, rule, keys);
        subject.spellings().add(counted);
        if (counted.parts().size() > 1) {
            return;
        }
        Caller.Value value = counted.parts().get(0);
        if (value.source().equals(KeySource.USER.tag())) {
            rulebook().keySources().stream()
                    .filter(source -> source.type() == KeySource.Type.LOGIN_NAME)
                    .forEach(source -> subject.spellings().add(callers.of(Callers.counted(source, value.text()))));
        }
        if (BilledRule.isBilled(rule)
                && (value.source().equals(rule.onlySource().tag())
                        || keys.stream().anyMatch(key -> CallerNames.fits(counted.parts(), key, rule)))) {
            Caller.Value asKey = Callers.given(value.text());
            subject.customers().put(rule.name(), value.text());
            subject.spellings().addAll(List.of(callers.of(asKey), callers.of(Callers.underRule(asKey, rule))));
        }
    }

    Erasure erase(Collection<Subject> subjects) {
        Set<Caller> named = new LinkedHashSet<>();
        subjects.forEach(subject -> named.addAll(subject.spellings()));
        Map<ActiveRule, List<FoundCaller>> counted = countedAs(named);
        Set<Caller> all = new LinkedHashSet<>(named);
        counted.values().forEach(found -> found.forEach(each -> all.add(each.caller())));
        Erasure erasure = new Erasure(all, rulebook().source());
        List<String> entries = changes.entriesFor(erasure);

        subjects.forEach(subject -> subject.customers().forEach(billing::forgetIfIdle));
        // Before the overrides go, which say what buckets a caller has.
        counted.forEach(resets::clear);
        changes.erase(erasure, entries);
        changes.announceReset(
                ResetCallers.ALL_BUCKETS,
                erasure.digests().stream()
                        .collect(Collectors.toMap(digest -> digest, digest -> Set.of(ResetCallers.ALL_BUCKETS))));
        if (insight != null) {
            insight.erase(
                    erasure.digests(),
                    rulebook().all().stream().map(rule -> rule.rule().name()).toList());
        }
        refused.forget(erasure.digests());
        dropFromMemory.accept(named);
        return erasure;
    }

    /** The callers themselves, and those who have one of them as a part of their key. */
    private Map<ActiveRule, List<FoundCaller>> countedAs(Set<Caller> named) {
        Map<ActiveRule, List<FoundCaller>> byRule = new LinkedHashMap<>();
        for (ActiveRule rule : rulebook().all()) {
            List<FoundCaller> found = new ArrayList<>();
            for (Caller caller : rule.rule().isAdaptive() ? Set.<Caller>of() : named) {
                found.add(new FoundCaller(caller, null));
                found.addAll(resets.callersWith(rule, caller));
            }
            byRule.put(rule, found);
        }
        return byRule;
    }
}
