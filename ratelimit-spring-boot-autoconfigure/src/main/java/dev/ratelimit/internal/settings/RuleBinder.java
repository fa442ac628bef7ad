package dev.ratelimit.internal.settings;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.BindException;
import org.springframework.boot.context.properties.bind.BindResult;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.bind.DataObjectPropertyName;
import org.springframework.boot.context.properties.bind.PlaceholdersResolver;
import org.springframework.boot.context.properties.bind.PropertySourcesPlaceholdersResolver;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertySource;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.boot.context.properties.source.ConfigurationPropertyState;
import org.springframework.boot.origin.Origin;
import org.springframework.boot.origin.OriginLookup;
import org.springframework.core.ResolvableType;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.EnumerablePropertySource;
import org.springframework.core.env.PropertySource;

/**
 * Binds one rule at a time, from its own properties alone. Spring's binder searches a whole source for each list and map, so with all
 * rules in view its time grows with their square. It is asked only for the settings that a rule names, because it takes longer over one
 * that is absent than over one that is there.
 */
final class RuleBinder {
    static final ConfigurationPropertyName RULES = ConfigurationPropertyName.of(RateLimitProperties.PREFIX + ".rules");

    private static final List<Setting> SETTINGS = Stream.of(RuleProperties.class.getRecordComponents())
            .map(each -> new Setting(
                    DataObjectPropertyName.toDashedForm(each.getName()),
                    PropertyNames.uniform(each.getName()),
                    Bindable.of(ResolvableType.forType(each.getGenericType()))))
            .toList();

    private record Setting(String name, String uniform, Bindable<?> type) {}

    private final PlaceholdersResolver placeholders;
    // Every source, in order of precedence. The value is null for a file, of which a rule sees only its part.
    private final Map<PropertySource<?>, @Nullable ConfigurationPropertySource> sources = new LinkedHashMap<>();

    RuleBinder(ConfigurableEnvironment environment) {
        this.placeholders = new PropertySourcesPlaceholdersResolver(environment);
        for (PropertySource<?> source : environment.getPropertySources()) {
            if (PropertyNames.isFile(source)) {
                sources.put(source, null);
            } else if (mayHoldRules(source)) {
                sources.put(source, ConfigurationPropertySource.from(source));
            }
        }
    }

    private static boolean mayHoldRules(PropertySource<?> source) {
        return source instanceof EnumerablePropertySource<?> variables
                ? Stream.of(variables.getPropertyNames())
                        .anyMatch(name -> PropertyNames.uniform(name).contains(RateLimitProperties.PREFIX + "rules"))
                : !(source instanceof PropertySource.StubPropertySource
                        || ConfigurationPropertySources.isAttachedConfigurationPropertySource(source));
    }

    /** Gives each of the rule's values under the name that it has in YAML. */
    Map<String, List<String>> bind(PropertyNames.RuleName name) {
        List<PropertyNames.Property> inFiles = name.inFiles();
        ConfigurationPropertyName rule = inFiles.isEmpty()
                ? ConfigurationPropertyName.adapt(RULES + "." + name.spelling(), '.')
                : inFiles.get(inFiles.size() - 1).name().chop(3);
        Set<String> named = new HashSet<>();
        Map<PropertySource<?>, Set<String>> parts = new HashMap<>();
        for (PropertyNames.Property property : inFiles) {
            if (property.name().getNumberOfElements() > 3) {
                named.add(
                        PropertyNames.uniform(property.name().getElement(3, ConfigurationPropertyName.Form.ORIGINAL)));
            }
            parts.computeIfAbsent(property.file(), first -> new LinkedHashSet<>())
                    .add(property.typed());
        }
        List<ConfigurationPropertySource> own = new ArrayList<>();
        sources.forEach((source, whole) -> {
            Set<String> part = parts.get(source);
            if (part != null) {
                own.add(requireNonNull(ConfigurationPropertySource.from(new Part(source, part))));
            } else if (whole != null && whole.containsDescendantOf(rule) != ConfigurationPropertyState.ABSENT) {
                own.add(whole);
                // Only the binder can tell which settings it holds.
                SETTINGS.forEach(setting -> named.add(setting.uniform()));
            }
        });
        Binder binder = new Binder(own, placeholders);
        Map<String, List<String>> typed = new LinkedHashMap<>();
        for (Setting setting : SETTINGS) {
            if (named.contains(setting.uniform())) {
                bind(binder, rule, setting).ifBound(value -> flatten(setting.name(), value, typed));
            }
        }
        return typed;
    }

    private static BindResult<?> bind(Binder binder, ConfigurationPropertyName rule, Setting setting) {
        try {
            return binder.bind(rule.append(setting.name()), setting.type());
        } catch (BindException e) {
            if (!setting.name().equals("exempt")) {
                throw e;
            }
            // Spring's own report would show the values, which may be secrets.
            throw new InvalidSettingException(
                    rule + ".exempt: Spring can't read it as a list.",
                    "Number its entries from 0 with no gap, and check that no placeholder refers to itself.");
        }
    }

    static void flatten(String name, @Nullable Object value, Map<String, List<String>> typed) {
        if (value instanceof RuleProperties.Priorities priorities) {
            flatten(name + ".critical", priorities.critical(), typed);
            flatten(name + ".low", priorities.low(), typed);
        } else if (value instanceof Map<?, ?> entries) {
            entries.forEach((key, entry) -> flatten(name + "." + key, entry, typed));
        } else if (value instanceof List<?> items) {
            typed.put(name, items.stream().map(String::valueOf).toList());
        } else if (value != null) {
            typed.put(name, List.of(value instanceof Enum<?> choice ? Text.spell(choice) : value.toString()));
        }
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
