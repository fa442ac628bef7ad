package dev.ratelimit.internal.rule;

public enum Scope {
    REGION,
    GLOBAL
}
