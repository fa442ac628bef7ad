package dev.ratelimit.internal.rule;

/** Which outcomes stay charged. */
public enum Count {
    ALL,
    FAILURES,
    SUCCESSES,
    FAILED_LOGINS;

    public boolean isOfFailures() {
        return this == FAILURES || this == FAILED_LOGINS;
    }
}
