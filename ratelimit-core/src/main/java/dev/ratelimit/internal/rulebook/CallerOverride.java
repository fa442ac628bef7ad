package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * One caller's own limits under a rule. Nodes know the caller only by a digest, so this also says which key can yield that digest.
 * That lets them report an override that a new key has left without effect.
 *
 * @param key for each part, the sources that yield it, such as {@code user|lower(user)}. An empty text stands for any source, and
 *     an empty list for any key.
 */
public record CallerOverride(String limit, List<String> key) {
    /** For a caller whom no change of the rule's key can affect. */
    public CallerOverride(String limit) {
        this(limit, List.of());
    }

    /** The keys are as {@link Rulebook#keysOf} gives them. */
    public static CallerOverride of(String limit, Caller caller, Rule rule, List<List<List<KeySource>>> keys) {
        List<Caller.Value> parts = caller.parts();
        List<List<List<KeySource>>> yielding = keys.stream()
                .filter(key -> key.size() == parts.size()
                        && IntStream.range(0, key.size())
                                .allMatch(i -> key.get(i).stream()
                                        .anyMatch(source ->
                                                source.tag().equals(parts.get(i).source()))))
                .toList();
        if (!yielding.equals(List.of(rule.key().stream().map(KeyPart::sources).toList()))) {
            return new CallerOverride(limit);
        }
        return new CallerOverride(
                limit,
                IntStream.range(0, parts.size())
                        .mapToObj(i -> sourcesOf(parts.get(i), rule.key().get(i)))
                        .toList());
    }

    private static String sourcesOf(Caller.Value value, KeyPart part) {
        KeySource source = part.sources().stream()
                .filter(own -> own.tag().equals(value.source()))
                .max(Comparator.comparing(KeySource::lower))
                .orElseThrow();
        if (source.type() == KeySource.Type.IP) {
            // The address stands in for any source that has no value.
            return "";
        }
        return source.lower() || !value.text().equals(Callers.fold(value.text()))
                ? source.toString()
                : source + "|lower(" + source + ")";
    }

    /** Says why it has no effect under the rule, which may have changed since it was set. */
    public Optional<String> whyIgnored(Rule rule) {
        if (!fits(rule.key())) {
            return Optional.of("It was set when the key was " + spelledKey() + ", and now the key is " + rule.key()
                    + ". Delete it, and set it again for the new key.");
        }
        try {
            rule.readLimits(limit);
            return Optional.empty();
        } catch (InvalidSettingException e) {
            return Optional.of(e.getMessage() + " Or delete the override.");
        }
    }

    /** Whether it names an address, which the rule counts only for a request that has no value for its key. */
    public boolean isOnlyForMissingKey(Rule rule) {
        return key.equals(List.of(""))
                && rule.key().size() == 1
                && !rule.key().get(0).sources().contains(KeySource.IP);
    }

    private boolean fits(List<KeyPart> ruleKey) {
        return key.isEmpty()
                || (key.size() == ruleKey.size()
                        && IntStream.range(0, key.size())
                                .allMatch(i -> key.get(i).isEmpty()
                                        || ruleKey.get(i).sources().stream()
                                                .map(KeySource::toString)
                                                .anyMatch(List.of(key.get(i).split("\\|"))::contains)));
    }

    /** The key as the rule had it. */
    private List<String> spelledKey() {
        return key.stream()
                .map(part -> part.isEmpty() ? KeySource.IP.tag() : part.split("\\|", 2)[0])
                .toList();
    }
}
