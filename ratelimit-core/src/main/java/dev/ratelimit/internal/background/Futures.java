package dev.ratelimit.internal.background;

import java.util.concurrent.CompletionException;

/** What the JDK's futures leave to their callers. */
public final class Futures {
    private Futures() {}

    /** A stage that depends on another wraps that one's failure. */
    public static Throwable causeOf(Throwable failure) {
        return failure instanceof CompletionException && failure.getCause() != null ? failure.getCause() : failure;
    }
}
