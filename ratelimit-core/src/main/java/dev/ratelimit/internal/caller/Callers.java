package dev.ratelimit.internal.caller;

import dev.ratelimit.internal.caller.Caller.Value;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Resolves keys to callers. */
public final class Callers {

    private static final int RECENT_SLOTS = 32_768;
    public static final Value NOBODY = new Value("none", "");

    /** The key of a rule's outgoing calls. */
    public static final Value OUTGOING = new Value(Value.GIVEN, "outgoing");

    private record Recent(int hash, String source, String text, String digest) {}

    private final String prefix;
    // Spares a hot caller the hash. Races are harmless: an entry is immutable, and is checked before use.
    private final @Nullable Recent[] recent;
    // A caller's digest is cached only when their hash is found here from an earlier call, so that a caller who is not
    // hot displaces no cached digest.
    private final int[] recentHashes;

    public Callers(String namespace) {
        this(namespace, RECENT_SLOTS);
    }

    /** For a namespace that is seldom used, and so is worth no cache. */
    public static Callers uncached(String namespace) {
        return new Callers(namespace, 2);
    }

    private Callers(String namespace, int recentSlots) {
        this.recent = new Recent[recentSlots];
        this.recentHashes = new int[recentSlots];
        this.prefix = namespace.length() + ":" + namespace;
    }

    /** Reads a key. A part that has no value stays {@linkplain Caller#missingPart missing}. */
    public Caller of(List<KeyPart> key, CallerContext context) {
        if (key.size() == 1) {
            return of(valueOf(key.get(0), context));
        }
        List<Value> values = new ArrayList<>(key.size());
        for (KeyPart part : key) {
            values.add(valueOf(part, context));
        }
        return of(values);
    }

    public Caller of(Value value) {
        return value.isMissing() || value.text().length() > Caller.MAX_TEXT_CHARS
                ? joined(List.of(value))
                : new Caller(value.source(), value.text(), null, this);
    }

    public Caller of(List<Value> values) {
        return values.size() == 1 ? of(values.get(0)) : joined(List.copyOf(values));
    }

    private Caller joined(List<Value> values) {
        StringBuilder text = new StringBuilder(Caller.MAX_TEXT_CHARS);
        for (Value value : values) {
            if (value.isMissing()) {
                return Caller.lacking(value, values);
            }
            text.append(spell(value.source(), value.text()));
        }
        return text.length() > Caller.MAX_TEXT_CHARS
                ? Caller.named(Digests.of(prefix + text, Digests.CALLER_CHARS), values)
                : new Caller(Caller.JOINED, text.toString(), values, this);
    }

    /** For a key of one part. */
    public String digestOf(Value value) {
        return of(value).digest();
    }

    String digestOf(String source, String text) {
        int hash = text.hashCode();
        int slot = hash & (recent.length - 1);
        // Two hot callers with one slot would keep displacing each other, so each has a second.
        int second = (hash * 0x9E3779B9) >>> Integer.numberOfLeadingZeros(recent.length - 1);
        Recent known = isOf(recent[slot], source, text) ? recent[slot] : recent[second];
        if (known != null && isOf(known, source, text)) {
            return known.digest();
        }
        if (recentHashes[slot] != hash && (recentHashes[second] == hash || recentHashes[second] == 0)) {
            slot = second;
        }
        String spelled = source.equals(Caller.JOINED) ? text : spell(source, text);
        String digest = Digests.of(prefix + spelled, Digests.CALLER_CHARS);
        if (recentHashes[slot] == hash) {
            recent[slot] = new Recent(hash, source, text, digest);
        }
        recentHashes[slot] = hash;
        return digest;
    }

    private static boolean isOf(@Nullable Recent known, String source, String text) {
        return known != null
                && known.hash() == text.hashCode()
                && known.text().equals(text)
                && known.source().equals(source);
    }

    /** Lengths go in front of the texts, so that no value can pose as another part or source. */
    private static String spell(String source, String text) {
        return source.length() + ":" + source + text.length() + ":" + text;
    }

    public static Value valueOf(KeyPart part, CallerContext context) {
        Value value = firstValue(part, context);
        return value == null ? Value.missing(part) : value;
    }

    public static @Nullable Value firstValue(KeyPart part, CallerContext context) {
        for (int i = 0; i < part.sources().size(); i++) {
            KeySource source = part.sources().get(i);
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
    public static @Nullable String clean(@Nullable String text) {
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
