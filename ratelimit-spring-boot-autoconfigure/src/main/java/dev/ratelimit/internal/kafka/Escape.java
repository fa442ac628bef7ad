package dev.ratelimit.internal.kafka;

/** Carries a refusal past code that would take any {@code Exception} for the record's failure. */
final class Escape extends Error {
    private static final long serialVersionUID = 1;

    private final RuntimeException failure;

    Escape(RuntimeException failure) {
        super("A record was waiting for its rate limit, and will be delivered again", null, false, false);
        this.failure = failure;
    }

    RuntimeException failure() {
        return failure;
    }
}
