package dev.ratelimit.internal.caller;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.format.Digests;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Whom a rule counts. Within this JVM a caller is known by their key's source and text. Only the digest leaves it, and
 * that is worked out when a shared store or an operator first needs it.
 *
 * <p>A key of several parts has their joined text. A long key has its digest in place of its text, so that whatever
 * keeps a {@link #brief} caller keeps a bounded number of bytes.
 */
public final class Caller implements Comparable<Caller> {

    static final int MAX_TEXT_CHARS = 128;
    private static final int LONG_PART_CHARS = 40;
    static final String JOINED = "joined";
    private static final String NAMED = "named";
    private static final String ONLY_DIGEST = "digest";

    /** One part of a key, with the tag of the source that gave it. */
    public record Value(String source, String text) {

        /** The source of keys given in code or by SpEL. */
        public static final String GIVEN = "key";

        private static final String MISSING = "missing";

        /** Stands for a part that had no value, until the rule's {@code missing-key} has been applied. */
        public static Value missing(Object part) {
            return new Value(MISSING, part.toString());
        }

        public boolean isMissing() {
            return source.equals(MISSING);
        }

        /** Has a digest in place of a long text. */
        public Value bounded() {
            return text.length() > MAX_TEXT_CHARS ? new Value(source, Digests.of(text, LONG_PART_CHARS)) : this;
        }
    }

    private final String source;
    private final String text;
    // Null if the source and the text are its one part.
    private final @Nullable List<Value> parts;
    // Null unless the caller was read from a key that had all its parts.
    private final @Nullable Callers namespace;
    // A race only works it out twice.
    private @Nullable String digest;

    Caller(String source, String text, @Nullable List<Value> parts, @Nullable Callers namespace) {
        this.source = source;
        this.text = text;
        this.parts = parts;
        this.namespace = namespace;
    }

    /** For state that belongs to no key, such as a ledger's. The name is stored in place of a digest. */
    public static Caller named(String name) {
        return named(name, List.of());
    }

    static Caller named(String digest, List<Value> parts) {
        return new Caller(NAMED, digest, parts, null).knownAs(digest);
    }

    /** A caller whom an operator gives by their digest. The in-memory store has to search for them. */
    public static Caller ofDigest(String digest) {
        return new Caller(ONLY_DIGEST, digest, List.of(), null).knownAs(digest);
    }

    static Caller lacking(Value missing, List<Value> parts) {
        return new Caller(missing.source(), missing.text(), parts, null).knownAs("");
    }

    Caller knownAs(@Nullable String known) {
        digest = known;
        return this;
    }

    /** With the {@link #text}, it tells callers apart. */
    public String source() {
        return source;
    }

    public String text() {
        return text;
    }

    public String digest() {
        String known = digest;
        if (known == null) {
            known = requireNonNull(namespace).digestOf(source, text);
            digest = known;
        }
        return known;
    }

    /** Whether the source and the text are the one part of their key. */
    public boolean isPlain() {
        return parts == null;
    }

    public boolean isOnlyDigest() {
        return namespace == null && source.equals(ONLY_DIGEST);
    }

    /** The first part of the key that had no value, if any. */
    public @Nullable String missingPart() {
        return namespace == null && source.equals(Value.MISSING) ? text : null;
    }

    /** Empty if they are not known. */
    public List<Value> parts() {
        return parts != null ? parts : List.of(new Value(source, text));
    }

    public List<String> texts() {
        return parts().stream().map(Value::text).toList();
    }

    public int longestPartChars() {
        return parts == null
                ? text.length()
                : parts.stream().mapToInt(part -> part.text().length()).max().orElse(0);
    }

    /** An equal caller that is small enough to keep. */
    public Caller brief() {
        return parts == null || parts.isEmpty() ? this : new Caller(source, text, List.of(), namespace).knownAs(digest);
    }

    public boolean hasSeveralParts() {
        return parts != null && parts.size() > 1;
    }

    /** As {@link #brief}, but a caller with several parts can still be found by each. */
    public Caller bounded() {
        return hasSeveralParts()
                ? new Caller(source, text, parts().stream().map(Value::bounded).toList(), namespace).knownAs(digest)
                : brief();
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Caller that && text.equals(that.text) && source.equals(that.source);
    }

    @Override
    public int hashCode() {
        return text.hashCode();
    }

    /** Keeps a hash map quick when a client picks keys whose hashes collide. */
    @Override
    public int compareTo(Caller other) {
        int byText = text.compareTo(other.text);
        return byText != 0 ? byText : source.compareTo(other.source);
    }

    /** The text may be a secret. */
    @Override
    public String toString() {
        return digest();
    }
}
