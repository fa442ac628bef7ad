package dev.ratelimit.internal.settings;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.boot.context.properties.bind.DataObjectPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName.Form;
import org.springframework.core.ResolvableType;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.EnumerablePropertySource;
import org.springframework.core.env.PropertySource;
import org.springframework.core.env.SystemEnvironmentPropertySource;
import org.springframework.util.StringUtils;

/** Refuses unknown properties, in files and in the environment, and finds which rules were meant. */
public final class PropertyNames {
    private static final Pattern PUNCTUATION = Pattern.compile("[^a-z0-9]");
    private static final Map<Class<?>, Map<String, ResolvableType>> SETTINGS = new ConcurrentHashMap<>();
    private static final String RULES = "rules";

    // Maps each rule's name, in the form in which the binder compares names, to its spelling.
    private final Map<String, String> ruleNames = new LinkedHashMap<>();

    private PropertyNames() {}

    /** The names of the rules, as they were written. */
    static Collection<String> check(ConfigurableEnvironment environment) {
        PropertyNames names = new PropertyNames();
        List<String> variables = new ArrayList<>();
        // Files first: a variable can't spell a dash, so it is read against the names that they gave.
        for (PropertySource<?> source : environment.getPropertySources()) {
            if (source instanceof SystemEnvironmentPropertySource system) {
                variables.addAll(List.of(system.getPropertyNames()));
            } else if (source instanceof EnumerablePropertySource<?> file) {
                names.checkFile(file);
            }
        }
        variables.forEach(names::checkVariable);
        return names.ruleNames.values();
    }

    /** The form in which the binder compares names. */
    public static String uniform(String text) {
        return PUNCTUATION.matcher(text.toLowerCase(Locale.ROOT)).replaceAll("");
    }

    private void checkFile(EnumerablePropertySource<?> source) {
        Map<String, String> spellings = new HashMap<>();
        for (String property : source.getPropertyNames()) {
            ConfigurationPropertyName name = ConfigurationPropertyName.adapt(property, '.');
            if (name.getNumberOfElements() < 2
                    || !name.getElement(0, Form.UNIFORM).equals(RateLimitProperties.PREFIX)) {
                continue;
            }
            List<String> path = IntStream.range(1, name.getNumberOfElements())
                    .mapToObj(i -> name.getElement(i, Form.ORIGINAL))
                    .toList();
            if (!withoutSeparators(property)
                    .equals(withoutSeparators(name.getElement(0, Form.ORIGINAL) + String.join("", path)))) {
                throw new InvalidSettingException(
                        Text.quote(property) + " has characters that Spring would drop from the name.",
                        "Keep to letters, digits and dashes, or write that part as \"[name]\".");
            }
            String value = String.valueOf(source.getProperty(property));
            checkPath(property, value, path, ResolvableType.forClass(RateLimitProperties.class));
            if (path.size() > 1 && uniform(path.get(0)).equals(RULES)) {
                String rule = path.get(1);
                String other = spellings.putIfAbsent(uniform(rule), rule);
                if (other != null && !other.equals(rule)) {
                    throw new InvalidSettingException(
                            "ratelimit.rules: Spring reads " + Text.quote(other) + " and " + Text.quote(rule)
                                    + " as one name.",
                            "Rename one of them.");
                }
                ruleNames.put(uniform(rule), rule);
            }
        }
    }

    private static String withoutSeparators(String name) {
        return StringUtils.deleteAny(name, ".[]");
    }

    private static void checkPath(String property, String value, List<String> path, ResolvableType type) {
        Class<?> kind = type.toClass();
        if (path.isEmpty()) {
            if ((kind.isRecord() || kind == Map.class) && !value.isBlank()) {
                throw new InvalidSettingException(
                        property + " is a group of settings, but has a value of its own.",
                        kind.isRecord()
                                ? "Put it under one of " + settingsOf(kind) + "."
                                : "Write NAME: VALUE lines under it.");
            }
            return;
        }
        ResolvableType next = kind == Map.class
                ? type.getGeneric(1)
                : kind == List.class && path.get(0).matches("\\d+") ? type.getGeneric(0) : null;
        if (kind.isRecord()) {
            next = SETTINGS.computeIfAbsent(kind, PropertyNames::typesOf).get(uniform(path.get(0)));
        }
        if (next == null) {
            throw new InvalidSettingException(
                    Text.quote(property) + " is not a property.",
                    kind.isRecord()
                            ? "In place of " + Text.quote(path.get(0)) + ", use one of " + settingsOf(kind) + "."
                            : "The setting above " + Text.quote(path.get(0))
                                    + " takes plain values. In YAML, write header:NAME with no space after the colon.");
        }
        checkPath(property, value, path.subList(1, path.size()), next);
    }

    private static Map<String, ResolvableType> typesOf(Class<?> group) {
        return Stream.of(group.getRecordComponents())
                .collect(Collectors.toMap(
                        setting -> uniform(setting.getName()),
                        setting -> ResolvableType.forType(setting.getGenericType())));
    }

    private static List<String> settingsOf(Class<?> group) {
        return Stream.of(group.getRecordComponents())
                .map(setting -> DataObjectPropertyName.toDashedForm(setting.getName()))
                .toList();
    }

    /**
     * Only variables about rules are checked, because a platform may set others with our prefix, such as
     * RATELIMIT_SERVICE_HOST.
     */
    private void checkVariable(String variable) {
        List<String> words = List.of(StringUtils.tokenizeToStringArray(variable.toLowerCase(Locale.ROOT), "_.-[]"));
        if (words.size() < 3
                || !words.get(0).equals(RateLimitProperties.PREFIX)
                || !words.get(1).equals(RULES)) {
            return;
        }
        int nameEnd = IntStream.range(3, words.size())
                .filter(end -> ruleNames.containsKey(String.join("", words.subList(2, end))))
                .max()
                .orElse(3);
        List<String> rest = words.subList(nameEnd, words.size());
        String setting = String.join("", rest).replaceAll("\\d+$", "");
        boolean inMap = rest.size() > 1
                && List.of("plans", "costs", "weights", "priorities").contains(rest.get(0));
        if (!inMap
                && settingsOf(RuleProperties.class).stream()
                        .noneMatch(known -> uniform(known).equals(setting))) {
            throw new InvalidSettingException(
                    "The variable " + Text.quote(variable) + " is not a property.",
                    "Write RATELIMIT_RULES_NAME_SETTING, with no underscore in a new rule's name, and one of "
                            + settingsOf(RuleProperties.class) + ".");
        }
        ruleNames.putIfAbsent(String.join("", words.subList(2, nameEnd)), words.get(2));
    }
}
