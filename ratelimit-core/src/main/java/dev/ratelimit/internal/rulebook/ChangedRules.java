package dev.ratelimit.internal.rulebook;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Rule;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Lays the stored changes over the configured rules. The result is read and checked as the configuration is.
 *
 * <p>A change that was right where it was made may be wrong on this node, which may have other beans or a later
 * configuration. Its rule then keeps the last version that was right here, or else its configuration. The rulebook's lock
 * guards this class.
 */
final class ChangedRules {

    /** What the whole set of rules must pass. */
    private final Consumer<Map<String, Rule>> requirements;

    private Map<String, RuleChange> applied = Map.of();
    private final Map<String, String> problems = new TreeMap<>();
    // A rule that is read anew may not equal itself, and would then lose its budgets.
    private final Map<String, Read> lastRead = new HashMap<>();

    private record Read(Map<String, List<String>> settings, Rule rule) {}

    ChangedRules(Consumer<Map<String, Rule>> requirements) {
        this.requirements = requirements;
    }

    /** The version that is in force on this node, by rule. */
    Map<String, RuleChange> applied() {
        return applied;
    }

    /** By rule. */
    Map<String, String> problems() {
        return problems;
    }

    /** Gives the named rules. {@code fixed} finds a rule of which only the limit and the mode can be changed. */
    Map<String, Rule> layOver(
            RuleSource source,
            Function<String, @Nullable Rule> fixed,
            Map<String, RuleChange> changes,
            long nowMicros) {
        Map<String, RuleChange> lastGood = applied;
        Map<String, Rule> rules = new LinkedHashMap<>(source.rules());
        applied = new TreeMap<>(changes);
        problems.clear();
        lastRead.keySet().retainAll(changes.keySet());
        try {
            applied.forEach((name, change) -> put(rules, source, fixed, name, change, nowMicros));
            if (!rules.equals(source.rules())) {
                requirements.accept(rules);
            }
            return rules;
        } catch (RuntimeException e) {
            return layOverOneByOne(source, fixed, lastGood, nowMicros);
        }
    }

    private Map<String, Rule> layOverOneByOne(
            RuleSource source,
            Function<String, @Nullable Rule> fixed,
            Map<String, RuleChange> lastGood,
            long nowMicros) {
        Map<String, RuleChange> wanted = applied;
        applied = new TreeMap<>();
        Map<String, Rule> rules = source.rules();
        for (String name : wanted.keySet()) {
            RuleChange latest = requireNonNull(wanted.get(name));
            String reason = null;
            List<RuleChange.Setting> others =
                    latest.settings().stream().filter(own -> !own.isPlan()).toList();
            List<Supplier<@Nullable RuleChange>> bestFirst = List.of(
                    () -> latest,
                    () -> lastGood.get(name),
                    () -> withSoundPlans(source, name, latest, others, nowMicros),
                    () -> withSoundPlans(source, name, latest, List.of(), nowMicros));
            for (Supplier<@Nullable RuleChange> candidate : bestFirst) {
                RuleChange change = candidate.get();
                try {
                    if (change != null) {
                        rules = checked(rules, source, fixed, name, change, nowMicros);
                        applied.put(name, change);
                        break;
                    }
                } catch (RuntimeException e) {
                    reason = reason == null ? String.valueOf(e.getMessage()) : reason;
                }
            }
            if (reason != null) {
                RuleChange kept = applied.get(name);
                problems.put(
                        name,
                        "Version " + latest.version() + " of rule '" + name
                                + "' can't be applied on this node, which runs "
                                + describe(kept, latest) + ". " + reason
                                + " Or delete the change, at ratelimitrules/" + name + ".");
            }
        }
        return rules;
    }

    private static String describe(@Nullable RuleChange kept, RuleChange latest) {
        if (kept == null || kept.version() != latest.version()) {
            return kept == null ? "as configured" : "version " + kept.version();
        }
        Set<String> missing = new TreeSet<>();
        latest.settings().forEach(own -> missing.add(own.name()));
        kept.settings().forEach(own -> missing.remove(own.name()));
        return "it without " + missing;
    }

    /**
     * Each plan is some customers' own, so one that a deploy has made wrong must not take the others with it. The other settings
     * stay or go together, since a limit without its condition would hit the wrong callers. Null if no plan is at stake.
     */
    private static @Nullable RuleChange withSoundPlans(
            RuleSource source, String name, RuleChange change, List<RuleChange.Setting> others, long nowMicros) {
        if (change.settings().stream().noneMatch(RuleChange.Setting::isPlan)) {
            return null;
        }
        List<RuleChange.Setting> kept = new ArrayList<>(others);
        for (RuleChange.Setting plan : change.settings()) {
            List<RuleChange.Setting> trial =
                    Stream.concat(others.stream(), Stream.of(plan)).toList();
            if (plan.isPlan() && readOrNull(source, name, new RuleChange(0, change.base(), trial), nowMicros) != null) {
                kept.add(plan);
            }
        }
        return kept.isEmpty() ? null : new RuleChange(change.version(), change.base(), kept);
    }

    private static @Nullable Rule readOrNull(RuleSource source, String name, RuleChange change, long nowMicros) {
        try {
            return source.reader()
                    .apply(name, source.merged(name, change.inForceAt(nowMicros).values()));
        } catch (InvalidSettingException e) {
            return null;
        }
    }

    /** Gives the rules with this change, or throws what is wrong with it. */
    Map<String, Rule> checked(
            Map<String, Rule> others,
            RuleSource source,
            Function<String, @Nullable Rule> fixed,
            String name,
            RuleChange change,
            long nowMicros) {
        Map<String, Rule> rules = new LinkedHashMap<>(others);
        put(rules, source, fixed, name, change, nowMicros);
        if (!rules.equals(others)) {
            requirements.accept(rules);
        }
        return rules;
    }

    private void put(
            Map<String, Rule> rules,
            RuleSource source,
            Function<String, @Nullable Rule> fixed,
            String name,
            RuleChange change,
            long nowMicros) {
        Map<String, RuleChange.Setting> settings = change.inForceAt(nowMicros);
        Rule own = fixed.apply(name);
        if (own != null) {
            RuleOverrides.checkOnlyLimitAndMode(own, settings);
        } else if (settings.isEmpty()) {
            rules.compute(name, (same, changed) -> source.rules().get(name));
        } else if (source.rules().containsKey(name) || change.base() == RuleChange.Base.NONE) {
            rules.put(name, read(source, name, source.merged(name, settings.values())));
        } else if (change.base() == RuleChange.Base.CONFIGURATION) {
            throw new InvalidSettingException("The rule has left the configuration.", "Put it back.");
        }
    }

    private Rule read(RuleSource source, String name, Map<String, List<String>> settings) {
        Read known = lastRead.get(name);
        // The order of plans can matter.
        if (known == null || !List.copyOf(known.settings().entrySet()).equals(List.copyOf(settings.entrySet()))) {
            known = new Read(settings, source.reader().apply(name, settings));
            lastRead.put(name, known);
        }
        return known.rule();
    }
}
