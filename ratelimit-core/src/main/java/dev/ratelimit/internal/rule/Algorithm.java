package dev.ratelimit.internal.rule;

public enum Algorithm {
    TOKEN_BUCKET,
    FIXED_WINDOW,
    SLIDING_WINDOW,
    SLIDING_LOG,
    LEAKY_BUCKET
}
