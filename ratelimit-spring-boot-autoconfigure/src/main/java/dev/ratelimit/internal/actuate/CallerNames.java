package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;

/** Reads how an operator names a caller: {@code user=alice}, {@code param:name=bob&ip=::1} or {@code digest=...}. */
public record CallerNames(Callers callers, UnaryOperator<String> addressKey) {
    private static final int MAX_CHARS = 8_192;
    private static final String DIGEST_PREFIX = "digest=";
    private static final Pattern DIGEST = Pattern.compile("[\\w-]{" + Digests.CALLER_CHARS + "}");
    // Only in front of another source, so that a value may hold an ampersand.
    private static final Pattern BETWEEN_PARTS = Pattern.compile(
            "(?i)&(?=\\s*(?:global\\b|(?:key|ip|user|route|method|(?:lower\\(|header:|param:|path:|claim:|bean:)[^=&]+)\\s*=))");

    Caller read(String text, Rule rule) {
        return InvalidSettingException.at("caller", () -> {
            String clean = text.strip();
            if (clean.length() > MAX_CHARS) {
                throw new InvalidSettingException(
                        "It is longer than " + MAX_CHARS + " characters.", "Use digest=DIGEST.");
            }
            if (!clean.startsWith(DIGEST_PREFIX)) {
                return callers.of(BETWEEN_PARTS
                        .splitAsStream(clean)
                        .map(part -> value(part, rule))
                        .toList());
            }
            String digest = clean.substring(DIGEST_PREFIX.length());
            if (!DIGEST.matcher(digest).matches()) {
                throw new InvalidSettingException(
                        Text.quote(digest) + " is not a digest.", "Copy one from mostRefused.");
            }
            return new Caller(digest, List.of());
        });
    }

    private Caller.Value value(String part, Rule rule) {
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
            return new Caller.Value(Caller.Value.GIVEN, value);
        }
        KeySource source = KeySource.parse(name);
        boolean lower = source.lower()
                || rule.key().stream()
                        .flatMap(keyPart -> keyPart.sources().stream())
                        .anyMatch(own -> own.lower() && own.tag().equals(source.tag()));
        String counted = source.type() == KeySource.Type.IP ? addressKey.apply(value) : value;
        return new Caller.Value(source.tag(), lower ? Callers.fold(counted) : counted);
    }
}
