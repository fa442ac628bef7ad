package dev.ratelimit.internal.kafka;

import dev.ratelimit.internal.aspect.Pacer;

/** Carries a refusal past code that would take any {@code Exception} for the record's failure. */
final class Escape extends Error {
    private static final long serialVersionUID = 1;

    private final RuntimeException failure;

    Escape(RuntimeException failure) {
        super("A record was waiting for its rate limit, and will be delivered again", null, false, false);
        this.failure = failure;
    }

    static void onRefusal(Runnable listener) {
        try {
            listener.run();
        } catch (RuntimeException e) {
            if (Pacer.refusalIn(e) != null) {
                throw new Escape(e);
            }
            throw e;
        }
    }

    RuntimeException failure() {
        return failure;
    }
}
