package dev.ratelimit.internal.settings;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.bind.PropertySourcesPlaceholdersResolver;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertySource;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.boot.origin.Origin;
import org.springframework.boot.origin.OriginLookup;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.EnumerablePropertySource;
import org.springframework.core.env.PropertySource;
import org.springframework.core.env.SystemEnvironmentPropertySource;

/**
 * Binds a few rules at a time, from their own properties alone. Spring's binder searches a whole source for each list and map that a
 * rule might have, so with all rules in view its time grows with their square.
 */
final class RuleBinder {
    static final ConfigurationPropertyName RULES = ConfigurationPropertyName.of(RateLimitProperties.PREFIX + ".rules");

    // Enough to spread the binder's look at the record, which it repeats for each call.
    private static final int RULES_AT_ONCE = 25;

    private final ConfigurableEnvironment environment;
    // For each source in order of precedence, the part of it that some rules may see.
    private final List<Function<List<String>, @Nullable ConfigurationPropertySource>> sources = new ArrayList<>();

    RuleBinder(ConfigurableEnvironment environment) {
        this.environment = environment;
        for (PropertySource<?> source : environment.getPropertySources()) {
            if (source instanceof EnumerablePropertySource<?> listable
                    && !(source instanceof SystemEnvironmentPropertySource)) {
                Map<String, List<String>> byRule = new HashMap<>();
                for (String property : listable.getPropertyNames()) {
                    ConfigurationPropertyName name = ConfigurationPropertyName.adapt(property, '.');
                    if (RULES.isAncestorOf(name)) {
                        String rule =
                                PropertyNames.uniform(name.getElement(2, ConfigurationPropertyName.Form.ORIGINAL));
                        byRule.computeIfAbsent(rule, first -> new ArrayList<>()).add(property);
                    }
                }
                sources.add(rules -> {
                    Set<String> names = rules.stream()
                            .flatMap(rule -> byRule.getOrDefault(rule, List.of()).stream())
                            .collect(Collectors.toCollection(LinkedHashSet::new));
                    return names.isEmpty() ? null : ConfigurationPropertySource.from(new Part(listable, names));
                });
            } else if (!ConfigurationPropertySources.isAttachedConfigurationPropertySource(source)
                    && mayHoldRules(source)) {
                ConfigurationPropertySource whole = ConfigurationPropertySource.from(source);
                sources.add(rules -> whole);
            }
        }
    }

    private static boolean mayHoldRules(PropertySource<?> source) {
        return !(source instanceof EnumerablePropertySource<?> variables)
                || Stream.of(variables.getPropertyNames())
                        .anyMatch(name -> PropertyNames.uniform(name).contains(RateLimitProperties.PREFIX + "rules"));
    }

    /** By the form in which the binder compares names. A rule that has no setting is left out. */
    Map<String, RuleProperties> bind(Collection<String> names) {
        List<String> all = names.stream().map(PropertyNames::uniform).toList();
        Map<String, RuleProperties> bound = new HashMap<>();
        for (int from = 0; from < all.size(); from += RULES_AT_ONCE) {
            List<String> some = all.subList(from, Math.min(all.size(), from + RULES_AT_ONCE));
            List<ConfigurationPropertySource> own = sources.stream()
                    .map(source -> source.apply(some))
                    .filter(Objects::nonNull)
                    .toList();
            new Binder(own, new PropertySourcesPlaceholdersResolver(environment))
                    .bind(RULES, Bindable.mapOf(String.class, RuleProperties.class))
                    .orElseGet(Map::of)
                    .forEach((name, typed) -> {
                        if (some.contains(PropertyNames.uniform(name))) {
                            bound.put(PropertyNames.uniform(name), typed);
                        }
                    });
        }
        return bound;
    }

    /** Some of a source's properties, which still know their file and line. */
    private static final class Part extends EnumerablePropertySource<PropertySource<?>>
            implements OriginLookup<String> {
        private final Set<String> names;

        Part(PropertySource<?> whole, Set<String> names) {
            super(whole.getName(), whole);
            this.names = names;
        }

        @Override
        public String[] getPropertyNames() {
            return names.toArray(String[]::new);
        }

        @Override
        public @Nullable Object getProperty(String name) {
            return names.contains(name) ? getSource().getProperty(name) : null;
        }

        @Override
        public @Nullable Origin getOrigin(String name) {
            return OriginLookup.getOrigin(getSource(), name);
        }
    }
}
