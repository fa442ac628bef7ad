package dev.ratelimit.internal.caller;

import java.util.List;

/** Whom a rule counts. Only the digest leaves this JVM. */
public record Caller(String digest, List<Value> parts) {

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
    }

    public List<String> texts() {
        return parts.stream().map(Value::text).toList();
    }

    @Override
    public String toString() {
        return digest;
    }
}
