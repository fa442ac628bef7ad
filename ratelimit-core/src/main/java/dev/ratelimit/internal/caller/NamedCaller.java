package dev.ratelimit.internal.caller;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A caller whom code names by the values that a request of theirs would have. */
public final class NamedCaller implements CallerContext {
    private final Map<String, String> valuesByTag = new HashMap<>();
    private final UnaryOperator<String> addressKey;

    /**
     * Checks that the sources are one for each part of the key. Those of the rule's conditions may be given too.
     *
     * @param addressKey gives what an address is counted as
     */
    public static NamedCaller of(Rule rule, List<Caller.Value> given, UnaryOperator<String> addressKey) {
        NamedCaller named = new NamedCaller(rule, given, addressKey);
        for (KeyPart part : rule.allKeyParts()) {
            if (part.sources().stream()
                    .noneMatch(
                            own -> own.type() == KeySource.Type.GLOBAL || named.valuesByTag.containsKey(own.tag()))) {
                throw misfit(rule, "nothing was given for " + part);
            }
        }
        return named;
    }

    /** Gives one part of the key as the rule counts it, or null if its value is blank. */
    public static Caller.@Nullable Value partOf(Rule rule, Caller.Value given, UnaryOperator<String> addressKey) {
        NamedCaller named = new NamedCaller(rule, List.of(given), addressKey);
        List<KeySource> sources = rule.key().stream()
                .flatMap(part -> part.sources().stream())
                .filter(source -> named.valuesByTag.containsKey(source.tag()))
                .toList();
        return sources.isEmpty() ? null : Callers.firstValue(new KeyPart(sources), named);
    }

    private NamedCaller(Rule rule, List<Caller.Value> given, UnaryOperator<String> addressKey) {
        this.addressKey = addressKey;
        for (Caller.Value value : given) {
            KeySource source = rule.allSources()
                    .filter(own -> own.tag().equals(tagOf(value.source(), rule)))
                    .findFirst()
                    .orElseThrow(() -> misfit(rule, Text.quote(value.source()) + " is not in it"));
            if (valuesByTag.put(source.tag(), value.text()) != null) {
                throw misfit(rule, Text.quote(value.source()) + " was given twice");
            }
        }
    }

    private static String tagOf(String source, Rule rule) {
        try {
            return KeySource.parse(Text.plainSpaces(source)).tag();
        } catch (InvalidSettingException e) {
            throw misfit(rule, Text.quote(source) + " is not a key source");
        }
    }

    private static IllegalArgumentException misfit(Rule rule, String problem) {
        return new IllegalArgumentException("The key of rule '" + rule.name() + "' has the parts " + rule.allKeyParts()
                + ", and " + problem + ". Call caller(source, value) once for each part.");
    }

    @Override
    public @Nullable String valueOf(KeySource source) {
        String value = valuesByTag.get(source.tag());
        return value != null && source.type() == KeySource.Type.IP ? addressKey.apply(value.strip()) : value;
    }

    @Override
    public List<String> valuesOf(KeySource source) {
        return Stream.ofNullable(valueOf(source)).toList();
    }

    @Override
    public @Nullable String address() {
        return valuesByTag.get(KeySource.IP.tag());
    }

    /** Whoever is logged in on this thread is someone else. */
    @Override
    public Set<String> authorities() {
        return Set.of();
    }
}
