package dev.ratelimit.internal.rule;

public enum FailurePolicy {
    LOCAL,
    OPEN,
    CLOSED
}
