package dev.ratelimit.internal.region;

public enum Scope {
    REGION,
    GLOBAL
}
