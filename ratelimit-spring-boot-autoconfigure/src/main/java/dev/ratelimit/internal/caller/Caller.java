package dev.ratelimit.internal.caller;

import java.util.List;

/** Whom a rule counts. Only the digest leaves this JVM. */
public record Caller(String digest, List<Value> parts) {

    /** One part of a key, with the tag of the source that gave it. */
    public record Value(String source, String text) {

        /** The source of keys given in code or by SpEL. */
        public static final String GIVEN = "key";
    }

    @Override
    public String toString() {
        return digest;
    }
}
