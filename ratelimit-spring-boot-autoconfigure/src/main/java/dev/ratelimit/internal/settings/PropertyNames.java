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
import java.util.function.Predicate;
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
    private static final Map<Class<?>, Map<String, ResolvableType>> SETTINGS = new ConcurrentHashMap<>();
    private static final String RULES = "rules";

    private static final ResolvableType ALL = ResolvableType.forClass(RateLimitProperties.class);

    /** A property in a file, or in another source that lists its properties as they were typed. */
    record Property(PropertySource<?> file, String typed, ConfigurationPropertyName name) {}

    /** A rule's name as it was written, with what the files hold of it. */
    record RuleName(String spelling, List<Property> inFiles) {}

    // By the form in which the binder compares names.
    private final Map<String, RuleName> rules = new LinkedHashMap<>();

    private PropertyNames() {}

    /** Leaves the bulk of the rules to {@link #checkAll}. */
    static void checkSettings(ConfigurableEnvironment environment) {
        new PropertyNames()
                .checkFiles(environment, property -> !property.startsWith(RateLimitProperties.PREFIX + ".rules."));
    }

    static Collection<RuleName> checkAll(ConfigurableEnvironment environment) {
        PropertyNames names = new PropertyNames();
        // Files first: a variable can't spell a dash, so it is read against the names that they gave.
        names.checkFiles(environment, property -> true);
        for (PropertySource<?> source : environment.getPropertySources()) {
            if (source instanceof SystemEnvironmentPropertySource system) {
                List.of(system.getPropertyNames()).forEach(names::checkVariable);
            }
        }
        return names.rules.values();
    }

    static boolean isFile(PropertySource<?> source) {
        return source instanceof EnumerablePropertySource && !(source instanceof SystemEnvironmentPropertySource);
    }

    private void checkFiles(ConfigurableEnvironment environment, Predicate<String> isWanted) {
        for (PropertySource<?> source : environment.getPropertySources()) {
            if (isFile(source)) {
                checkFile((EnumerablePropertySource<?>) source, isWanted);
            }
        }
    }

    /** The form in which the binder compares names. */
    public static String uniform(String text) {
        StringBuilder kept = new StringBuilder(text.length());
        for (char letter : text.toLowerCase(Locale.ROOT).toCharArray()) {
            if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9')) {
                kept.append(letter);
            }
        }
        return kept.toString();
    }

    private void checkFile(EnumerablePropertySource<?> source, Predicate<String> isWanted) {
        Map<String, String> spellings = new HashMap<>();
        Map<String, List<ConfigurationPropertyName>> entries = new HashMap<>();
        for (String property : source.getPropertyNames()) {
            if (!isWanted.test(property)) {
                continue;
            }
            ConfigurationPropertyName name = ConfigurationPropertyName.adapt(property, '.');
            if (name.getNumberOfElements() < 2
                    || !name.getElement(0, Form.UNIFORM).equals(RateLimitProperties.PREFIX)) {
                continue;
            }
            List<String> path = new ArrayList<>();
            for (int i = 1; i < name.getNumberOfElements(); i++) {
                path.add(name.getElement(i, Form.ORIGINAL));
            }
            if (!withoutSeparators(property)
                    .equals(withoutSeparators(name.getElement(0, Form.ORIGINAL) + String.join("", path)))) {
                throw new InvalidSettingException(
                        quote(property) + " has characters that Spring would drop from the name.",
                        "Keep to letters, digits and dashes, or write that part as \"[name]\".");
            }
            String value = String.valueOf(source.getProperty(property));
            checkPath(property, value, path, ALL);
            if (path.size() > 1 && uniform(path.get(0)).equals(RULES)) {
                String rule = path.get(1);
                String uniform = uniform(rule);
                String other = spellings.putIfAbsent(uniform, rule);
                if (other != null && !other.equals(rule)) {
                    throw new InvalidSettingException(
                            "ratelimit.rules: Spring reads " + Text.quote(other) + " and " + Text.quote(rule)
                                    + " as one name.",
                            "Rename one of them.");
                }
                if (path.size() > 3) {
                    checkApart(name, entries);
                }
                RuleName known = rules.get(uniform);
                List<Property> inFiles = known == null ? new ArrayList<>() : known.inFiles();
                inFiles.add(new Property(source, property, name));
                rules.put(uniform, new RuleName(rule, inFiles));
            }
        }
    }

    /** Refuses two entries of a map, such as two plans, of which Spring would give one the value of the other. */
    private static void checkApart(ConfigurationPropertyName name, Map<String, List<ConfigurationPropertyName>> seen) {
        ConfigurationPropertyName entry = name.chop(5);
        String key = entry.getLastElement(Form.ORIGINAL);
        List<ConfigurationPropertyName> alike =
                seen.computeIfAbsent(uniform(entry.toString()), any -> new ArrayList<>());
        for (ConfigurationPropertyName other : alike) {
            String otherKey = other.getLastElement(Form.ORIGINAL);
            if (other.equals(entry) && !otherKey.equalsIgnoreCase(key)) {
                throw new InvalidSettingException(
                        entry.getParent() + ": Spring reads " + quote(otherKey) + " and " + quote(key)
                                + " as one name.",
                        "Write both as \"[name]\".");
            }
        }
        alike.add(entry);
    }

    /** Misplaced in YAML, a condition becomes part of a name, and its value may be a secret. */
    static String quote(String name) {
        int equals = name.indexOf('=');
        return Text.quote(equals < 0 ? name : name.substring(0, equals) + "=***");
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
                    quote(property) + " is not a property.",
                    kind.isRecord()
                            ? "In place of " + quote(path.get(0)) + ", use one of " + settingsOf(kind) + "."
                            : "The setting above it takes plain values. In YAML, write header:NAME with no space after the colon, and a name with dots as \"[203.0.113.7]\".");
        }
        checkPath(property, value, path.subList(1, path.size()), next);
    }

    private static Map<String, ResolvableType> typesOf(Class<?> group) {
        return Stream.of(group.getRecordComponents())
                .collect(Collectors.toMap(
                        setting -> uniform(setting.getName()),
                        setting -> ResolvableType.forType(setting.getGenericType())));
    }

    static List<String> settingsOf(Class<?> group) {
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
                .filter(end -> rules.containsKey(String.join("", words.subList(2, end))))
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
        rules.putIfAbsent(String.join("", words.subList(2, nameEnd)), new RuleName(words.get(2), List.of()));
    }
}
