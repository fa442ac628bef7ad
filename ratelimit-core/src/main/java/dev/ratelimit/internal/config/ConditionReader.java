package dev.ratelimit.internal.config;

import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.rule.Condition;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.ValuePattern;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Reads the alternatives of one {@link Condition}.
 *
 * <p>A complaint about {@code exempt} gives the entry's number and never its text. Any part of that may be a secret,
 * since a typing mistake or a comma in the secret can put it where a source belongs.
 */
final class ConditionReader {
    private static final int MAX_COMPARISONS = 256;
    private static final int MAX_VALUE_CHARS = 4_096;
    private static final Pattern EITHER = Pattern.compile("(?<!\\\\)\\|\\|?");
    private static final Pattern GRANT = Pattern.compile("(?i)(role|authority) ?: ?(.*)");
    private static final Pattern OTHER_OPERATOR = Pattern.compile("[^=]*([!~^$*<>] ?=|==).*");
    private static final Pattern REGULAR_EXPRESSION = Pattern.compile("(~|\\^|\\.\\*|\\(\\?i\\)).+");
    private static final Pattern QUOTED = Pattern.compile("['\"‘“].*['\"’”]");
    private static final Pattern SECOND_CONDITION = Pattern.compile(
            "(?i)([,;&]| and| or) ?((role|authority|header|param|path|claim|bean):|(user|method|route|ip) ?=)");

    private final RuleSettings settings;
    private final String setting;
    private final boolean isSecret;
    private final List<String> shown = new ArrayList<>();
    private final List<String> ranges = new ArrayList<>();
    private final Set<String> authorities = new HashSet<>();
    private final List<Condition.Comparison> comparisons = new ArrayList<>();
    // How a complaint names the alternative that is being read.
    private String subject = "";

    private ConditionReader(RuleSettings settings, String setting, boolean isSecret) {
        this.settings = settings;
        this.setting = setting;
        this.isSecret = isSecret;
    }

    static List<Condition> when(RuleSettings settings) {
        List<Condition> all = settings.items("when").stream()
                .map(entry -> new ConditionReader(settings, "when", false).read(List.of(entry)))
                .toList();
        checkSize(settings, "when", all);
        return all;
    }

    static @Nullable Condition exempt(RuleSettings settings) {
        List<String> entries = settings.items("exempt");
        if (entries.isEmpty()) {
            return null;
        }
        Condition any = new ConditionReader(settings, "exempt", true).read(entries);
        checkSize(settings, "exempt", List.of(any));
        return any;
    }

    private static void checkSize(RuleSettings settings, String setting, List<Condition> conditions) {
        int size =
                conditions.stream().mapToInt(each -> each.comparisons().size()).sum();
        settings.refuseIf(
                size > MAX_COMPARISONS,
                setting,
                "It compares " + size + " values.",
                "Give at most " + MAX_COMPARISONS + ", or look them up in a bean and write bean:NAME.");
    }

    private Condition read(List<String> entries) {
        for (int i = 0; i < entries.size(); i++) {
            for (String typed : EITHER.split(entries.get(i), -1)) {
                String alternative = typed.replace("\\|", "|").strip();
                subject = isSecret ? "Entry " + (i + 1) + ", which may hold a secret," : Text.quote(alternative);
                add(alternative);
                int equals = alternative.indexOf('=');
                shown.add(isSecret && equals >= 0 ? alternative.substring(0, equals) + "=***" : alternative);
            }
        }
        return new Condition(
                List.copyOf(shown),
                ranges.isEmpty() ? null : settings.application().networks(ranges),
                Set.copyOf(authorities),
                List.copyOf(comparisons));
    }

    private void add(String alternative) {
        refuseIf(
                alternative.contains("${") && alternative.endsWith("}"),
                "has a placeholder that was not resolved.",
                "Set its variable, or write the value itself.");
        refuseIf(
                SECOND_CONDITION.matcher(alternative).find(),
                "looks like two conditions.",
                "Write them as entries of a list, or as a | b for either.");
        Matcher grant = GRANT.matcher(alternative);
        if (grant.matches()) {
            addAuthority(grant.group(1).equalsIgnoreCase("role"), grant.group(2));
            return;
        }
        refuseIf(
                OTHER_OPERATOR.matcher(alternative).matches(),
                "has an operator other than =.",
                "Write SOURCE=VALUE, with * for any text. To leave calls out, put the condition in exempt.");
        String[] sides = alternative.split(" ?= ?", 2);
        KeySource source = sourceOf(sides[0]);
        if (source == null) {
            addRange(alternative);
        } else if (sides.length == 1) {
            comparisons.add(new Condition.Comparison(source, null));
        } else if (source.type() == KeySource.Type.IP) {
            addRange(sides[1]);
        } else {
            comparisons.add(new Condition.Comparison(source, patternOf(source, sides[1])));
        }
    }

    private void addAuthority(boolean isRole, String name) {
        refuseIf(name.isEmpty(), "has no name.", "Write role:ADMIN or authority:SCOPE_admin.");
        refuseIf(
                !Principals.SECURITY,
                "needs Spring Security, which is missing.",
                "Add it, or write a condition on the address or a header.");
        authorities.add(isRole && !name.startsWith(Condition.ROLE_PREFIX) ? Condition.ROLE_PREFIX + name : name);
    }

    private void addRange(String text) {
        try {
            settings.application().networks(List.of(text));
        } catch (InvalidSettingException quotesTheText) {
            throw settings.invalid(
                    setting,
                    subject + " is not an address, a CIDR range or another condition.",
                    "Write 10.0.0.0/8, header:NAME=VALUE or another key source. For a login, write role:NAME or"
                            + " authority:NAME. Each side of a | needs its own source. In a value, write | as \\|,"
                            + " and if it has a comma, quote the condition inside a list.");
        }
        ranges.add(text);
    }

    /** Null if the text is no key source. */
    private @Nullable KeySource sourceOf(String text) {
        KeySource source;
        try {
            source = KeySource.parse(text);
        } catch (InvalidSettingException quotesTheText) {
            return null;
        }
        refuseIf(source.type() == KeySource.Type.GLOBAL, "is the same for every call.", "Remove it.");
        refuseIf(
                source.name().contains("*"),
                "has a * in its source.",
                "Write the whole name, and then = and the value.");
        settings.check(setting, () -> settings.application().keyPart(text));
        return source.withEveryValue();
    }

    private ValuePattern patternOf(KeySource source, String value) {
        refuseIf(
                value.isEmpty(),
                "has nothing after the =.",
                "Give the value, or set its variable. For any value, write the source alone.");
        refuseIf(value.length() > MAX_VALUE_CHARS, "is too long.", "Use at most " + MAX_VALUE_CHARS + " characters.");
        refuseIf(QUOTED.matcher(value).matches(), "has its value in quotes.", "Quote the whole condition instead.");
        refuseIf(
                !isSecret && REGULAR_EXPRESSION.matcher(value).matches(),
                "looks like a regular expression.",
                "Write * for any text, as in *bot*.");
        boolean isMethod = source.type() == KeySource.Type.METHOD;
        ValuePattern pattern =
                new ValuePattern(Callers.counted(source, isMethod ? value.toUpperCase(Locale.ROOT) : value)
                        .text());
        refuseIf(
                isMethod
                        && Route.METHOD_KEYS.stream()
                                .noneMatch(method -> pattern.matches(
                                        Callers.counted(source, method).text())),
                "names no method.",
                "Use one of " + Route.METHOD_KEYS + ". GET covers HEAD.");
        return pattern;
    }

    private void refuseIf(boolean isWrong, String problem, String fix) {
        settings.refuseIf(isWrong, setting, subject + " " + problem, fix);
    }
}
