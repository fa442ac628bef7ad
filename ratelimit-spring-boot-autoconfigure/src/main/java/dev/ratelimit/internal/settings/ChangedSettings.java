package dev.ratelimit.internal.settings;

import dev.ratelimit.internal.config.Values;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.util.Collection;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.bind.DataObjectPropertyName;
import org.springframework.boot.context.properties.source.MapConfigurationPropertySource;
import org.springframework.core.ResolvableType;

/** Reads the settings that an operator gives for a rule as the YAML's are read, and writes settings as YAML. */
public final class ChangedSettings {

    private static final Set<String> FIXED = Set.of("billed", "ledger", "store");
    private static final String SECRET = "exempt";
    private static final String HIDDEN = "=***";
    private static final int MAX_SETTINGS = 1_000;
    private static final Pattern NAME = Pattern.compile("([^.\\[]*)(?:\\.?\\[(.*)]|\\.(.*))?", Pattern.DOTALL);
    private static final Pattern PLAIN_KEY =
            Pattern.compile("(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z][a-z0-9-]*");
    private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cs}\\p{Zl}\\p{Zp}\\x{FFFE}\\x{FFFF}]");

    /** A name in its usual spelling, with the type that Spring binds it to. */
    private record Setting(String name, ResolvableType type) {
        boolean isGroup() {
            return type.toClass() == Map.class || type.toClass().isRecord();
        }
    }

    private ChangedSettings() {}

    /** A null value stays null. No placeholder is resolved. */
    public static Map<String, @Nullable List<String>> read(Map<String, ? extends @Nullable Object> given) {
        Map<String, @Nullable List<String>> settings = new LinkedHashMap<>();
        given.forEach((name, value) -> read(settingOf(name), value, settings));
        if (settings.isEmpty()) {
            throw new InvalidSettingException(
                    "settings: There are none.", "Give some, such as {\"limit\": \"100/min\"}.");
        }
        return settings;
    }

    private static void read(Setting setting, @Nullable Object value, Map<String, @Nullable List<String>> settings) {
        String name = setting.name();
        if (FIXED.contains(name)) {
            throw new InvalidSettingException(
                    name + ": It can't be changed at run time.", "Change the configuration, and deploy.");
        }
        if (setting.isGroup() && value instanceof Map<?, ?> entries) {
            entries.forEach((key, entry) -> read(settingOf(name + "." + key), entry, settings));
            return;
        }
        if (settings.size() == MAX_SETTINGS) {
            throw new InvalidSettingException("settings: There are over " + MAX_SETTINGS + ".", "Give fewer.");
        }
        if (settings.keySet().stream().anyMatch(name::equalsIgnoreCase)) {
            throw new InvalidSettingException(Text.quote(name) + " is given twice.", "Keep one.");
        }
        settings.put(name, value == null ? null : bind(setting, value));
    }

    private static Setting settingOf(String typed) {
        Matcher parts = NAME.matcher(Text.plainSpaces(typed));
        if (!parts.matches()) {
            throw new InvalidSettingException(
                    PropertyNames.quote(typed) + " is not a setting.", "Write it as in plans.team.");
        }
        Setting setting = componentOf(RuleProperties.class, parts.group(1), typed);
        String key = parts.group(2) != null ? parts.group(2) : parts.group(3);
        if (key == null) {
            return setting;
        }
        if (setting.type().toClass().isRecord()) {
            Setting inner = componentOf(setting.type().toClass(), key, typed);
            return new Setting(setting.name() + "." + inner.name(), inner.type());
        }
        String bare = key.replaceFirst("^\\[(.*)]$", "$1").strip();
        if (!setting.isGroup() || !bare.matches("[^\\[\\]]+") || !Text.isPrintable(bare)) {
            throw new InvalidSettingException(
                    PropertyNames.quote(typed) + " is not a setting.",
                    setting.isGroup()
                            ? "Write " + setting.name() + ".NAME."
                            : "Give all of " + setting.name() + " at once.");
        }
        return new Setting(setting.name() + "." + bare, setting.type().getGeneric(1));
    }

    private static Setting componentOf(Class<?> group, String name, String typed) {
        return Stream.of(group.getRecordComponents())
                .filter(each -> PropertyNames.uniform(each.getName()).equals(PropertyNames.uniform(name)))
                .map(each -> new Setting(
                        DataObjectPropertyName.toDashedForm(each.getName()),
                        ResolvableType.forType(each.getGenericType())))
                .findFirst()
                .orElseThrow(() -> new InvalidSettingException(
                        PropertyNames.quote(typed) + " is not a setting.",
                        "Use one of " + PropertyNames.settingsOf(group) + "."));
    }

    private static List<String> bind(Setting setting, Object value) {
        String name = setting.name();
        if (setting.isGroup()) {
            throw new InvalidSettingException(
                    name + ": It is a group of settings.", "Name one of them, as in " + name + ".NAME.");
        }
        Map<String, String> source = new LinkedHashMap<>();
        if (value instanceof Collection<?> items && isList(setting)) {
            items.forEach(item -> source.put("value[" + source.size() + "]", textOf(name, item)));
        } else {
            source.put("value", textOf(name, value));
        }
        Map<String, List<String>> typed = new HashMap<>();
        try {
            new Binder(new MapConfigurationPropertySource(source))
                    .bind("value", Bindable.of(setting.type()))
                    .ifBound(bound -> RuleBinder.flatten(name, bound, typed));
        } catch (org.springframework.boot.context.properties.bind.BindException e) {
            Object[] choices = setting.type().toClass().getEnumConstants();
            throw new InvalidSettingException(
                    name + ": " + PropertyNames.quote(value.toString()) + " is none of its values.",
                    choices == null
                            ? "Write true or false."
                            : "Use one of "
                                    + Stream.of(choices)
                                            .map(each -> Text.spell((Enum<?>) each))
                                            .toList() + ".");
        }
        List<String> values = Values.items(typed.get(name));
        if (name.equals(SECRET) && values.stream().anyMatch(item -> item.contains(HIDDEN))) {
            throw new InvalidSettingException(
                    name + ": It has *** where a value was hidden, and that would exempt any value.",
                    "Give the value itself.");
        }
        return values;
    }

    private static String textOf(String name, @Nullable Object value) {
        if (value == null || value instanceof Map || value instanceof Collection) {
            throw new InvalidSettingException(
                    name + ": It has a list, a map or null where a plain value belongs.", "Write it as in the YAML.");
        }
        return value.toString();
    }

    private static boolean isList(Setting setting) {
        return setting.type().toClass() == List.class;
    }

    /** The values without their secrets. */
    public static List<String> shown(String name, List<String> values) {
        return values.stream()
                .map(item -> isSecret(name, item) ? item.substring(0, item.indexOf('=')) + HIDDEN : item)
                .toList();
    }

    private static boolean isSecret(String name, String item) {
        return name.equals(SECRET) && item.contains("=");
    }

    /** Gives a file that configures these rules. It leaves out each exemption that has a secret, and says so. */
    public static String yamlOf(Map<String, Map<String, List<String>>> rules) {
        StringBuilder yaml = new StringBuilder(rules.isEmpty() ? "" : "ratelimit:\n  rules:\n");
        rules.forEach((rule, settings) -> {
            yaml.append("    ").append(keyOf(rule, false)).append(":\n");
            Map<String, StringBuilder> groups = new LinkedHashMap<>();
            Map<String, Long> alike = settings.keySet().stream()
                    .collect(Collectors.groupingBy(PropertyNames::uniform, Collectors.counting()));
            settings.forEach((name, values) -> {
                String[] parts = name.split("\\.", 2);
                StringBuilder lines = groups.computeIfAbsent(
                        parts[0], group -> new StringBuilder(parts.length == 1 ? "" : "      " + group + ":\n"));
                lines.append(
                                parts.length == 1
                                        ? "      " + name
                                        : "        "
                                                + keyOf(
                                                        parts[1],
                                                        alike.getOrDefault(PropertyNames.uniform(name), 0L) > 1))
                        .append(": ")
                        .append(valueOf(name, values))
                        .append('\n');
            });
            groups.values().forEach(yaml::append);
        });
        return yaml.toString();
    }

    /** Whether the values can be written without a list around them. Spring would split a list's one item at its commas. */
    public static boolean isOneText(String name, List<String> values) {
        return values.size() == 1 && !(values.get(0).contains(",") && isList(settingOf(name)));
    }

    private static String valueOf(String name, List<String> values) {
        List<String> open =
                values.stream().filter(item -> !isSecret(name, item)).toList();
        String text = isOneText(name, open)
                ? quote(open.get(0))
                : open.stream().map(ChangedSettings::quote).collect(Collectors.joining(", ", "[", "]"));
        return open.size() == values.size()
                ? text
                : text + " # Add the " + (values.size() - open.size()) + " with a secret value, which are not shown.";
    }

    /** Without brackets, Spring reads {@code pro-x} and {@code prox} as one name. */
    private static String keyOf(String name, boolean hasLookAlike) {
        return !hasLookAlike && PLAIN_KEY.matcher(name).matches() ? name : inQuotes("[" + name + "]");
    }

    /** A backslash keeps Spring from taking the text for a placeholder. */
    private static String quote(String value) {
        return inQuotes(value.replace("${", "\\${"));
    }

    private static String inQuotes(String text) {
        return '"'
                + UNPRINTABLE
                        .matcher(text.replace("\\", "\\\\").replace("\"", "\\\""))
                        .replaceAll(found -> "\\\\u"
                                + HexFormat.of().toHexDigits(found.group().charAt(0)))
                + '"';
    }
}
