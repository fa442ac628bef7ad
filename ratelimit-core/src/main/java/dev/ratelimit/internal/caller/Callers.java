package dev.ratelimit.internal.caller;

import dev.ratelimit.internal.caller.Caller.Value;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Resolves keys to callers. */
public final class Callers {

    private static final int RECENT_SLOTS = 32_768;
    private static final int MAX_RECENT_CHARS = 128;
    public static final Value NOBODY = new Value("none", "");

    /** The key of a rule's outgoing calls. */
    public static final Value OUTGOING = new Value(Value.GIVEN, "outgoing");

    private record Recent(String source, String text, String digest) {}

    private final String prefix;
    // Spares a hot caller the hash. Races are harmless: an entry is immutable, and is checked before use.
    private final @Nullable Recent[] recent = new Recent[RECENT_SLOTS];
    // A caller's digest is cached only when their hash is found here from an earlier call, so that a caller who is not
    // hot displaces no cached digest.
    private final int[] recentHashes = new int[RECENT_SLOTS];

    public Callers(String namespace) {
        this.prefix = prefixOf(namespace);
    }

    public static List<Value> valuesOf(List<KeyPart> key, CallerContext context) {
        if (key.size() == 1) {
            return List.of(valueOf(key.get(0), context));
        }
        List<Value> values = new ArrayList<>(key.size());
        for (KeyPart part : key) {
            values.add(valueOf(part, context));
        }
        return values;
    }

    public Caller of(List<Value> values) {
        if (values.size() == 1) {
            return new Caller(digestOf(values.get(0)), List.copyOf(values));
        }
        String text = values.stream().map(Callers::spell).collect(Collectors.joining("", prefix, ""));
        return new Caller(Digests.of(text, Digests.CALLER_CHARS), List.copyOf(values));
    }

    /** For a key of one part. */
    public String digestOf(Value value) {
        int hash = value.text().length() > MAX_RECENT_CHARS ? 0 : value.text().hashCode();
        int slot = hash & (RECENT_SLOTS - 1);
        // Two hot callers with one slot would keep displacing each other, so each has a second.
        int second = (hash * 0x9E3779B9) >>> Integer.numberOfLeadingZeros(RECENT_SLOTS - 1);
        if (recentHashes[slot] != hash && (recentHashes[second] == hash || recentHashes[second] == 0)) {
            slot = second;
        }
        boolean isHot = hash != 0 && recentHashes[slot] == hash;
        Recent known = isHot ? recent[slot] : null;
        if (known != null && known.text().equals(value.text()) && known.source().equals(value.source())) {
            return known.digest();
        }
        String digest = Digests.of(prefix + spell(value), Digests.CALLER_CHARS);
        recentHashes[slot] = hash;
        if (isHot) {
            recent[slot] = new Recent(value.source(), value.text(), digest);
        }
        return digest;
    }

    /** As {@link #digestOf(Value)} in any namespace. */
    public static String digestOf(String namespace, Value value) {
        return Digests.of(prefixOf(namespace) + spell(value), Digests.CALLER_CHARS);
    }

    private static String prefixOf(String namespace) {
        return namespace.length() + ":" + namespace;
    }

    /** Lengths go in front of the texts, so that no value can pose as another part or source. */
    private static String spell(Value value) {
        return value.source().length() + ":" + value.source() + value.text().length() + ":" + value.text();
    }

    public static Value valueOf(KeyPart part, CallerContext context) {
        Value value = firstValue(part, context);
        return value == null ? Value.missing(part) : value;
    }

    public static @Nullable Value firstValue(KeyPart part, CallerContext context) {
        for (KeySource source : part.sources()) {
            if (source.type() == KeySource.Type.GLOBAL) {
                return new Value(source.tag(), "");
            }
            String text = clean(context.valueOf(source));
            if (text != null) {
                return counted(source, text);
            }
        }
        return null;
    }

    /** In the one spelling that the source counts it by. */
    public static Value counted(KeySource source, String text) {
        return new Value(
                source.tag(),
                source.type() == KeySource.Type.LOGIN_NAME
                        ? LoginNames.fold(text)
                        : source.lower() ? fold(text) : text);
    }

    /**
     * Under a rule by {@code login-name}, a key from code or SpEL is such a name. Under a rule with an extension, it is
     * a value of the one source.
     */
    public static Value underRule(Value value, Rule rule) {
        KeySource own = rule.hasOwnCounter() ? rule.onlySource() : rule.loginName();
        return own == null || !value.source().equals(Value.GIVEN) ? value : counted(own, value.text());
    }

    /** Upper case first, as {@code equalsIgnoreCase} does, or a dotless i would be a second spelling of a name. */
    public static String fold(String text) {
        return text.codePoints()
                .map(point -> Character.toLowerCase(Character.toUpperCase(point)))
                .collect(StringBuilder::new, StringBuilder::appendCodePoint, StringBuilder::append)
                .toString();
    }

    public static Value given(@Nullable String key) {
        String text = clean(key);
        return text == null ? Value.missing(Value.GIVEN) : new Value(Value.GIVEN, text);
    }

    /** What a part with no value is counted as. */
    public static Value fallback(CallerContext context) {
        String address = context.valueOf(KeySource.IP);
        return address == null ? NOBODY : new Value(KeySource.IP.tag(), address);
    }

    /** Both kinds of trimming: Spring Security's form login also drops control characters from a user name. */
    private static @Nullable String clean(@Nullable String text) {
        if (text != null && !text.isEmpty() && isPlain(text.charAt(0)) && isPlain(text.charAt(text.length() - 1))) {
            return text;
        }
        String trimmed = text == null ? "" : text.trim().strip().trim();
        return trimmed.isEmpty() ? null : trimmed;
    }

    private static boolean isPlain(char letter) {
        return letter > ' ' && letter < 0x7f;
    }
}
