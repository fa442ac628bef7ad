package dev.ratelimit.internal.caller;

import dev.ratelimit.internal.rule.KeySource;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.StringJoiner;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The key sources whose values may be stored and shown. Any other may be a secret.
 *
 * @param sources each a tag, or a type such as {@code claim} for all of its names
 */
public record Reveal(Set<String> sources) {

    public static final int MAX_NAME_CHARS = 200;
    private static final Set<String> TYPES = Set.of("claim", "path", "header", "param", "bean", Caller.Value.GIVEN);

    public static Reveal parse(List<String> entries) {
        if (entries.size() == 1 && entries.get(0).equalsIgnoreCase("none")) {
            return new Reveal(Set.of());
        }
        return new Reveal(entries.stream()
                .map(entry -> {
                    String type = entry.toLowerCase(Locale.ROOT).replaceFirst("(s| ?: ?\\*)$", "");
                    return TYPES.contains(type) ? type : KeySource.parse(entry).tag();
                })
                .collect(Collectors.toUnmodifiableSet()));
    }

    /** As the endpoint reads it. Null if a part is not revealed, or would be read back as something else. */
    public @Nullable String nameOf(List<Caller.Value> parts) {
        StringJoiner name = new StringJoiner("&");
        for (Caller.Value part : parts) {
            int colon = part.source().indexOf(':');
            if (part.source().equals("global")) {
                name.add("global");
            } else if ((sources.contains(part.source())
                            || (colon > 0 && sources.contains(part.source().substring(0, colon))))
                    && part.text().indexOf('&') < 0) {
                name.add(part.source() + "=" + part.text());
            } else {
                return null;
            }
        }
        return parts.isEmpty() || name.length() > MAX_NAME_CHARS ? null : name.toString();
    }

    /** Reads back what {@link #nameOf} has written. */
    public static List<Caller.Value> partsOf(String name) {
        return Stream.of(name.split("&"))
                .map(part -> part.split("=", 2))
                .filter(sides -> sides.length == 2)
                .map(sides -> new Caller.Value(sides[0], sides[1]))
                .toList();
    }

    public static String spell(@Nullable String name, String digest) {
        return name == null || name.isEmpty() ? "digest=" + digest : name;
    }
}
