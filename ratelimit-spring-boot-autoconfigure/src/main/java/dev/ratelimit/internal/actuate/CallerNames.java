package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.MissingKey;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.Rulebook;
import java.util.List;
import java.util.Locale;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Reads how an operator names a caller: {@code user=alice}, {@code param:name=bob&ip=::1} or {@code digest=...}. */
public record CallerNames(Callers callers, UnaryOperator<String> addressKey, Predicate<String> isAddress) {
    static final Rule ANY_RULE = Rule.inline("", "", List.of(), FailurePolicy.LOCAL);
    private static final int MAX_CHARS = 8_192;
    private static final String DIGEST_PREFIX = "digest=";
    private static final Pattern DIGEST = Pattern.compile("[\\w-]{" + Digests.CALLER_CHARS + "}");
    private static final String NEXT_SOURCE =
            "(?i)(?=\\s*(?:global\\b|(?:key|ip|user|route|method|login-name|(?:lower\\(|login-name:|header:|param:|path:|claim:|bean:)[^=&]+)\\s*=))";
    // Only in front of another source, so that a value may hold an ampersand.
    private static final Pattern BETWEEN_PARTS = Pattern.compile("&" + NEXT_SOURCE);
    private static final Pattern MEANS_SEVERAL = Pattern.compile("\\*|[|,](?=[^=]*=)" + NEXT_SOURCE);

    /**
     * Refuses a caller whom no call under the rule can be counted as.
     *
     * @param keys those that the rule is used with, as {@link Rulebook#keysOf} gives them
     */
    Caller readCounted(String text, Rule rule, List<List<List<KeySource>>> keys) {
        return counted(read(text, rule, keys), rule, keys);
    }

    /** As {@link #readCounted}, but it also takes one part of a key of several. */
    Caller readCountedOrPart(String text, Rule rule, List<List<List<KeySource>>> keys) {
        Caller caller = read(text, rule, keys);
        return counted(caller, rule, isOnlyAPart(caller, rule, keys) ? partsOf(keys) : keys);
    }

    /** Refuses a name that is written like a condition or a list. Taken as one caller's, it would never apply. */
    static Caller checkIsOne(Caller caller) {
        for (Caller.Value part : caller.parts()) {
            if (!part.source().equals("route")
                    && MEANS_SEVERAL.matcher(part.text()).find()) {
                throw new InvalidSettingException(
                        "caller: This names one caller, so it can't have a wildcard or a second caller in it.",
                        "For a pattern, add a rule that has it under when. Send several callers one by one, or as callers."
                                + " If a rule really counts a caller of just this name, give digest=" + caller.digest()
                                + ".");
            }
        }
        return caller;
    }

    /** Whether the caller is one part of a key of several, and no whole key. */
    static boolean isOnlyAPart(Caller caller, Rule rule, List<List<List<KeySource>>> keys) {
        return keys.stream().noneMatch(key -> fits(caller.parts(), key, rule))
                && partsOf(keys).stream().anyMatch(part -> fits(caller.parts(), part, rule));
    }

    private static List<List<List<KeySource>>> partsOf(List<List<List<KeySource>>> keys) {
        return keys.stream().flatMap(List::stream).map(List::of).toList();
    }

    private Caller counted(Caller caller, Rule rule, List<List<List<KeySource>>> keys) {
        List<Caller.Value> values = caller.parts();
        boolean isFromCode = values.size() == 1
                && values.get(0).source().equals(Caller.Value.GIVEN)
                && !rule.hasOneBudget()
                && !rule.isInline();
        if (!values.isEmpty() && !isFromCode && keys.stream().noneMatch(key -> fits(values, key, rule))) {
            throw new InvalidSettingException(
                    "caller: Rule '" + rule.name() + "' counts by " + spell(keys) + ", and not by "
                            + values.stream().map(Caller.Value::source).toList() + ".",
                    "Give each part of its key in order, as SOURCE=VALUE and joined by &."
                            + (rule.match().isEmpty() && !rule.isInline()
                                    ? " If RateLimiter or a gateway's route does count them so, give digest="
                                            + caller.digest() + "."
                                    : ""));
        }
        for (Caller.Value value : values) {
            boolean isNetwork =
                    value.text().equals(addressKey.apply(value.text().split("/", 2)[0]));
            if (value.source().equals(KeySource.IP.tag())
                    && !(isNetwork && isAddress.test(value.text().split("/", 2)[0]))) {
                throw new InvalidSettingException(
                        "caller: " + Text.quote(value.text()) + " is not one address, and rule '" + rule.name()
                                + "' counts by " + rule.key() + ".",
                        "Give one address at a time. To let a range off, use the rule's exempt.");
            }
        }
        return caller;
    }

    private static String spell(List<List<List<KeySource>>> keys) {
        return keys.stream()
                .map(key -> key.stream()
                        .map(part -> part.isEmpty() ? Caller.Value.GIVEN : new KeyPart(part).toString())
                        .toList()
                        .toString())
                .distinct()
                .collect(Collectors.joining(" or "));
    }

    private static String givenSource(Rule rule) {
        return Callers.underRule(new Caller.Value(Caller.Value.GIVEN, ""), rule).source();
    }

    static boolean fits(List<Caller.Value> values, List<List<KeySource>> key, Rule rule) {
        return values.size() == key.size()
                && IntStream.range(0, key.size()).allMatch(i -> {
                    String source = values.get(i).source();
                    List<KeySource> part = key.get(i);
                    boolean standsIn = source.equals(KeySource.IP.tag())
                            && rule.missingKey() == MissingKey.ADDRESS
                            && part.stream().noneMatch(KeySource::isAlwaysThere);
                    return standsIn
                            || (part.isEmpty()
                                    ? source.equals(givenSource(rule))
                                    : part.stream().anyMatch(own -> own.tag().equals(source)));
                });
    }

    static boolean isDigest(String text) {
        return DIGEST.matcher(text).matches();
    }

    Caller read(String text, Rule rule, List<List<List<KeySource>>> keys) {
        return InvalidSettingException.at("caller", () -> {
            String clean = text.strip();
            if (clean.length() > MAX_CHARS) {
                throw new InvalidSettingException(
                        "It is longer than " + MAX_CHARS + " characters.", "Use digest=DIGEST.");
            }
            if (!clean.startsWith(DIGEST_PREFIX)) {
                return callers.of(BETWEEN_PARTS
                        .splitAsStream(clean)
                        .map(part -> value(part, rule, keys))
                        .toList());
            }
            String digest = clean.substring(DIGEST_PREFIX.length());
            if (!isDigest(digest)) {
                throw new InvalidSettingException(
                        Text.quote(digest) + " is not a digest.", "Copy one from top or mostRefused.");
            }
            return Caller.ofDigest(digest);
        });
    }

    /** Keeps the name's case. An entry that was made before a rule got {@code lower(...)} is stored so. */
    Caller readExactly(String text) {
        return read(text, ANY_RULE, List.of());
    }

    private Caller.Value value(String part, Rule rule, List<List<List<KeySource>>> keys) {
        String[] sides = part.split("=", 2);
        String name = sides[0].strip();
        String value = sides.length < 2 ? "" : sides[1].strip();
        if (name.equalsIgnoreCase("global")) {
            return new Caller.Value("global", "");
        }
        if (value.isEmpty()) {
            throw new InvalidSettingException(
                    Text.quote(part) + " is not SOURCE=VALUE.",
                    "Give each part of the key " + rule.key()
                            + ", joined by &, such as user=alice; or key=VALUE for a key from code.");
        }
        if (name.equalsIgnoreCase(Caller.Value.GIVEN)) {
            return Callers.underRule(new Caller.Value(Caller.Value.GIVEN, value), rule);
        }
        KeySource source = KeySource.parse(name);
        KeySource spelled = keys.stream()
                .flatMap(List::stream)
                .flatMap(List::stream)
                .filter(own -> own.lower() && own.tag().equals(source.tag()))
                .findFirst()
                .orElse(source);
        return Callers.counted(
                spelled,
                switch (source.type()) {
                    case IP -> addressKey.apply(value);
                    case METHOD -> value.toUpperCase(Locale.ROOT);
                    default -> value;
                });
    }
}
