package dev.ratelimit.internal.rule;

public enum Mode {
    ENFORCE,
    SHADOW,
    DISABLED
}
