package dev.ratelimit.internal.failure;

import org.jspecify.annotations.Nullable;

/** A fault that needs a person, as a store has recognised it. Its message is the cause and the fix. */
public final class ProblemException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final String kind;

    /** Those of one kind are logged once. */
    public ProblemException(String kind, String problem, @Nullable Throwable cause) {
        super(problem, cause, false, false);
        this.kind = kind;
    }

    String kind() {
        return kind;
    }
}
