package dev.ratelimit.internal.settings;

import dev.ratelimit.internal.config.FeatureReader;
import dev.ratelimit.internal.config.RuleReader;
import dev.ratelimit.internal.config.RuleSettings;
import dev.ratelimit.internal.config.Values;
import dev.ratelimit.internal.host.Host;
import dev.ratelimit.internal.http.Networks;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import java.lang.reflect.Method;
import java.lang.reflect.RecordComponent;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.DataObjectPropertyName;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.util.ReflectionUtils;

/** Reads the rules from the application's properties, at start-up and for each reload. */
public final class ConfiguredRules implements RuleSettings.Application {
    private static final int MAX_RULES = 10_000;

    private static final ClassValue<Map<String, Method>> COMPONENTS = new ClassValue<>() {
        @Override
        protected Map<String, Method> computeValue(Class<?> group) {
            return Stream.of(group.getRecordComponents())
                    .collect(Collectors.toMap(
                            each -> DataObjectPropertyName.toDashedForm(each.getName()), RecordComponent::getAccessor));
        }
    };

    private final ConfigurableEnvironment environment;
    private final Settings settings;
    private final RuleReader reader;
    private final Map<String, Rule> atStartUp;

    public ConfiguredRules(ConfigurableEnvironment environment, Settings settings, List<FeatureReader> features) {
        this.environment = environment;
        this.settings = settings;
        this.reader = new RuleReader(this, features);
        this.atStartUp = read();
    }

    /** The rules as they were read at start-up. They decide which stores are opened. */
    public Map<String, Rule> atStartUp() {
        return atStartUp;
    }

    public Map<String, Rule> read() {
        Collection<String> names = PropertyNames.check(environment);
        if (names.size() > MAX_RULES) {
            throw Values.invalid("rules", "There are " + names.size() + " rules.", "Use at most " + MAX_RULES + ".");
        }
        Map<String, RuleProperties> bound = new RuleBinder(environment).bind(names);
        Map<String, Rule> rules = new LinkedHashMap<>();
        for (String name : names) {
            Map<String, List<String>> typed = new LinkedHashMap<>();
            flatten("", bound.get(PropertyNames.uniform(name)), typed);
            rules.put(name, reader.read(name, typed));
        }
        return rules;
    }

    /** Gives each value under the name that it has in YAML. */
    private static void flatten(String name, @Nullable Object value, Map<String, List<String>> typed) {
        String prefix = name.isEmpty() ? "" : name + ".";
        if (value instanceof Record group) {
            COMPONENTS
                    .get(group.getClass())
                    .forEach(
                            (own, getter) -> flatten(prefix + own, ReflectionUtils.invokeMethod(getter, group), typed));
        } else if (value instanceof Map<?, ?> entries) {
            entries.forEach((key, entry) -> flatten(prefix + key, entry, typed));
        } else if (value instanceof List<?> items) {
            typed.put(name, items.stream().map(String::valueOf).toList());
        } else if (value != null) {
            typed.put(name, List.of(value instanceof Enum<?> choice ? Text.spell(choice) : value.toString()));
        }
    }

    @Override
    public KeyPart keyPart(String text) {
        return settings.keyParts().parse(text);
    }

    @Override
    public Predicate<String> networks(List<String> ranges) {
        return Networks.parse(ranges);
    }

    @Override
    public void checkPattern(Route route) {
        if (Host.HAS_WEB) {
            RouteIndex.compile(route);
        }
    }

    @Override
    public FailurePolicy onFailure() {
        return settings.typed().onFailure();
    }

    @Override
    public boolean knowsPlans() {
        return settings.plan() != null;
    }
}
