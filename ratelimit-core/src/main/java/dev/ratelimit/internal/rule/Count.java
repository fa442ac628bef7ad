package dev.ratelimit.internal.rule;

/** Which outcomes stay charged. */
public enum Count {
    ALL,
    FAILURES,
    SUCCESSES
}
