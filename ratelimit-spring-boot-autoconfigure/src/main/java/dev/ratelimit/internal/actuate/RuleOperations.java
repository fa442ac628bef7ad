package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.changes.Changes;
import dev.ratelimit.internal.changes.Replica;
import dev.ratelimit.internal.changes.RuleHistory;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.CallerOverride;
import dev.ratelimit.internal.rulebook.CallerTable;
import dev.ratelimit.internal.rulebook.RuleChange;
import dev.ratelimit.internal.rulebook.RuleOverrides;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.settings.ChangedSettings;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** Shows the rules' settings, with where each came from and their history, and the result of each change. */
public record RuleOperations(Admin admin) {

    private Rulebook rulebook() {
        return admin.rulebook();
    }

    private Replica replica() {
        return admin.changes().replica();
    }

    Map<String, Object> all() {
        Set<String> names = new LinkedHashSet<>();
        rulebook().all().forEach(active -> names.add(active.rule().name()));
        names.addAll(new TreeSet<>(replica().rules().keySet()));
        Map<String, Changes.History> histories = historiesOf(List.copyOf(names));
        Map<String, Object> rules = new LinkedHashMap<>();
        names.forEach(name -> rules.put(name, inForce(name, histories.get(name))));
        Map<String, Map<String, List<String>>> typed = new LinkedHashMap<>();
        for (String name : rulebook().configured().keySet()) {
            typed.put(name, rulebook().source().merged(name, applied(name).values()));
        }
        return Views.of("rules", rules, "yaml", ChangedSettings.yamlOf(typed));
    }

    Map<String, Object> one(String name) {
        admin.checkName(name);
        Changes.History history = historiesOf(List.of(name)).get(name);
        boolean wasChanged = replica().rules().containsKey(name)
                || (history != null && !history.versions().versions().isEmpty());
        if (rulebook().find(name) == null && !wasChanged) {
            throw Rulebook.unknown(name, rulebook().configured().keySet());
        }
        return inForce(name, history);
    }

    /** Empty while the store is away. */
    private Map<String, Changes.History> historiesOf(List<String> names) {
        try {
            return admin.changes().historiesOf(names);
        } catch (StoreUnavailableException e) {
            return Map.of();
        }
    }

    private Map<String, RuleChange.Setting> applied(String name) {
        RuleChange change = rulebook().applied().get(name);
        return change == null ? Map.of() : change.inForceAt(replica().nowMicros());
    }

    private Map<String, Object> inForce(String name, Changes.@Nullable History history) {
        Map<String, Object> view = view(name, applied(name), replica().nowMicros());
        RuleChange known = history != null
                ? history.versions().latest()
                : replica().rules().get(name);
        view.put("version", known == null ? 0 : known.version());
        view.put("history", history == null ? List.of() : historyOf(history));
        Optional.ofNullable(rulebook().problems().get(name)).ifPresent(problem -> view.put("problem", problem));
        List<String> notes = new ArrayList<>();
        if (history == null) {
            notes.add(
                    "The store is unavailable, so the history is missing and the version is the last that this node knows.");
        }
        if (rulebook().find(name) == null) {
            notes.add("This node has no such rule now.");
        }
        view.put("notes", notes);
        return view;
    }

    private Map<String, List<String>> typed(String name, Map<String, RuleChange.Setting> changed) {
        Map<String, List<String>> typed = new LinkedHashMap<>();
        ActiveRule active = rulebook().find(name);
        if (active != null && active.rule().isInline()) {
            typed.put(RuleChange.LIMIT, Views.limits(active.rule().limits()));
        }
        typed.putAll(rulebook().source().merged(name, changed.values()));
        return typed;
    }

    /** {@code nowMicros} is on the clock that the settings' ends are on. */
    private Map<String, Object> view(String name, Map<String, RuleChange.Setting> changed, long nowMicros) {
        Map<String, List<String>> typed = typed(name, changed);
        ActiveRule active = rulebook().find(name);
        boolean isInline = active != null && active.rule().isInline();
        Map<String, RuleChange.Setting> inAnyCase = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        inAnyCase.putAll(changed);
        Map<String, Object> settings = new LinkedHashMap<>();
        Map<String, Object> origins = new LinkedHashMap<>();
        typed.forEach((setting, values) -> {
            RuleChange.Setting own = inAnyCase.get(setting);
            settings.put(setting, shown(setting, values));
            origins.put(
                    setting,
                    own == null
                            ? Map.of("from", isInline ? "annotation" : "configuration")
                            : Views.of(
                                    "from",
                                    "change",
                                    "version",
                                    own.version(),
                                    "expiresIn",
                                    expiresIn(own, nowMicros)));
        });
        boolean hasYaml = !isInline && typed.containsKey(RuleChange.LIMIT);
        return Views.of(
                "rule", name,
                "version", 0,
                "settings", settings,
                "origins", origins,
                "yaml", hasYaml ? ChangedSettings.yamlOf(Map.of(name, typed)) : null);
    }

    private static Object shown(String setting, List<String> values) {
        List<String> shown = ChangedSettings.shown(setting, values);
        return ChangedSettings.isOneText(setting, shown) ? shown.get(0) : shown;
    }

    private static String expiresIn(RuleChange.Setting setting, long nowMicros) {
        return Views.expiresIn(
                setting.endsAtMicros() == CallerTable.NEVER
                        ? null
                        : Duration.of(setting.endsAtMicros() - nowMicros, ChronoUnit.MICROS));
    }

    private static List<Map<String, Object>> historyOf(Changes.History history) {
        return history.versions().versions().stream()
                .map(version -> {
                    Map<String, Object> settings = new LinkedHashMap<>();
                    Map<String, Object> lifetimes = new LinkedHashMap<>();
                    version.change().inForceAt(version.atMicros()).forEach((name, setting) -> {
                        settings.put(name, shown(name, setting.values()));
                        if (setting.endsAtMicros() != CallerTable.NEVER) {
                            lifetimes.put(name, expiresIn(setting, version.atMicros()));
                        }
                    });
                    return Views.of(
                            "version",
                            version.change().version(),
                            "author",
                            version.note().author(),
                            "at",
                            Instant.ofEpochMilli(version.atMicros() / 1000).toString(),
                            "reason",
                            version.note().reason(),
                            "settings",
                            settings,
                            "lifetimes",
                            lifetimes);
                })
                .toList();
    }

    /** What a change has made of the rule, or would make of it. */
    Map<String, Object> result(Changes.History history, boolean isDryRun) {
        String name = history.versions().rule();
        RuleChange latest = history.versions().latest();
        Map<String, RuleChange.Setting> changed = latest.inForceAt(history.nowMicros());
        Map<String, Object> view = view(name, changed, history.nowMicros());
        boolean isUnstored = isDryRun && history.isNew();
        List<Map<String, Object>> versions = historyOf(history);
        // After a dry run, this is the version to send with the real change.
        view.put("version", latest.version() - (isUnstored ? 1 : 0));
        view.put("history", versions.subList(isUnstored ? 1 : 0, versions.size()));
        List<String> notes = new ArrayList<>();
        if (isDryRun) {
            view.put("dryRun", true);
            view.put(
                    "expiresIn",
                    latest.settings().stream()
                            .filter(own -> own.version() == latest.version())
                            .min(Comparator.comparingLong(RuleChange.Setting::endsAtMicros))
                            .map(own -> expiresIn(own, history.nowMicros()))
                            .orElse(Views.expiresIn(null)));
            view.put("later", later(name, latest, history.nowMicros()));
            ChangeEffects effects = effectsOf(name, changed);
            if (effects != null) {
                notes.addAll(effects.notes());
                view.put("irreversible", effects.irreversible());
            }
        }
        if (!history.isNew()) {
            notes.add("It changes nothing, so there is no new version.");
        }
        if (changed.values().stream()
                .anyMatch(own -> own.version() == latest.version() && own.text().contains("${"))) {
            notes.add("A placeholder is not resolved here, so it stands as the very text that was given.");
        }
        if (latest.base() == RuleChange.Base.NONE && !changed.isEmpty() && !changed.containsKey("match")) {
            notes.add("This rule is not in the configuration and has no match, so only code that names it meets it.");
        }
        notes.addAll(notesOnOverrides(name, changed, history));
        view.put("notes", notes);
        return view;
    }

    /** Null if the change removes the rule. */
    private @Nullable ChangeEffects effectsOf(String name, Map<String, RuleChange.Setting> changed) {
        ActiveRule before = rulebook().find(name);
        Map<String, List<String>> typed = typed(name, changed);
        List<String> limit = typed.get(RuleChange.LIMIT);
        if (limit == null || (before != null && before.rule().isAdaptive())) {
            return null;
        }
        if (before != null && before.rule().isInline()) {
            Rule rule = before.rule();
            return ChangeEffects.ofRule(rule, before.limits(), rule, rule.readLimits(String.join(", ", limit)));
        }
        Rule after = rulebook().source().reader().apply(name, typed);
        return before == null
                ? ChangeEffects.ofRule(after, after.limits(), after, after.limits())
                : ChangeEffects.ofRule(before.rule(), before.limits(), after, after.limits());
    }

    /** What becomes of the rule by itself, as its settings end. */
    private List<Map<String, Object>> later(String name, RuleChange change, long nowMicros) {
        List<Map<String, Object>> steps = new ArrayList<>();
        Map<String, List<String>> before = typed(name, change.inForceAt(nowMicros));
        for (long end : change.endsAfter(nowMicros).toArray()) {
            Map<String, List<String>> after = typed(name, change.inForceAt(end));
            String in = Views.expiresIn(Duration.of(end - nowMicros, ChronoUnit.MICROS));
            if (change.base() == RuleChange.Base.NONE && !after.containsKey(RuleChange.LIMIT)) {
                steps.add(Views.of("in", in, "endsRule", true));
                break;
            }
            if (!after.equals(before)) {
                steps.add(Views.of("in", in, "before", differing(before, after), "after", differing(after, before)));
            }
            before = after;
        }
        return steps;
    }

    private static Map<String, Object> differing(Map<String, List<String>> settings, Map<String, List<String>> others) {
        Map<String, Object> differing = new LinkedHashMap<>();
        settings.forEach((setting, values) -> {
            if (!values.equals(others.get(setting))) {
                differing.put(setting, shown(setting, values));
            }
        });
        return differing;
    }

    private List<String> notesOnOverrides(
            String name, Map<String, RuleChange.Setting> changed, Changes.History history) {
        CallerTable<CallerOverride> callers = replica().overrides().get(name);
        Map<String, List<String>> typed = rulebook().source().merged(name, changed.values());
        ActiveRule active = rulebook().find(name);
        if (callers == null
                || callers.size() == 0
                || !typed.containsKey(RuleChange.LIMIT)
                || (active != null && active.rule().isInline())) {
            return List.of();
        }
        List<String> notes = new ArrayList<>();
        List<RuleHistory.Version> versions = history.versions().versions();
        if (history.isNew()
                && history.versions().latest().base() == RuleChange.Base.NONE
                && (versions.size() == 1
                        || versions.get(1)
                                .change()
                                .inForceAt(history.nowMicros())
                                .isEmpty())) {
            notes.add("Overrides that callers got under an earlier rule of this name apply again. There are "
                    + callers.size() + ".");
        }
        Rule after = rulebook().source().reader().apply(name, typed);
        RuleOverrides.firstMisfit(callers, after).ifPresent(notes::add);
        if (active != null
                && callers.values().stream()
                        .anyMatch(own -> own.isOnlyForMissingKey(after) && !own.isOnlyForMissingKey(active.rule()))) {
            notes.add("An override of an address will apply only to requests that have no value for the new key.");
        }
        return notes;
    }
}
