package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.rule.Rule;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;

/**
 * The rules of the configuration, with the means to read one again under other settings.
 *
 * @param typed each rule's settings, by the names of the YAML
 */
public record RuleSource(
        Map<String, Rule> rules,
        Map<String, Map<String, List<String>>> typed,
        BiFunction<String, Map<String, List<String>>, Rule> reader) {

    public static RuleSource read(
            Map<String, Map<String, List<String>>> typed, BiFunction<String, Map<String, List<String>>, Rule> reader) {
        Map<String, Rule> rules = new LinkedHashMap<>();
        typed.forEach((name, settings) -> rules.put(name, reader.apply(name, settings)));
        return new RuleSource(rules, typed, reader);
    }

    /** For rules that were made in code. As with an annotation's, only their limit and mode can be changed. */
    public static RuleSource of(Map<String, Rule> rules) {
        return new RuleSource(rules, Map.of(), (name, settings) -> {
            throw Rulebook.unknown(name, rules.keySet());
        });
    }

    /**
     * Lays changed settings over a rule's own, which keep their order. An entry of a map, such as {@code plans.pro}, is found
     * in any case, and is removed by an empty value.
     */
    public Map<String, List<String>> merged(String rule, Collection<RuleChange.Setting> changed) {
        Map<String, List<String>> merged = new LinkedHashMap<>(typed.getOrDefault(rule, Map.of()));
        for (RuleChange.Setting setting : changed) {
            String name = merged.keySet().stream()
                    .filter(setting.name()::equalsIgnoreCase)
                    .findFirst()
                    .orElse(setting.name());
            if (setting.values().isEmpty()) {
                merged.remove(name);
            } else {
                merged.put(name, setting.values());
            }
        }
        return merged;
    }

    /** The values may be secrets. */
    @Override
    public String toString() {
        return rules.keySet().toString();
    }
}
