package dev.ratelimit.internal.rule;

/** How a rate is counted. After a constant is added, the compiler asks for its {@code Bucket.Kind} and its usage. */
public enum Algorithm {
    TOKEN_BUCKET,
    FIXED_WINDOW,
    SLIDING_WINDOW,
    SLIDING_LOG,
    LEAKY_BUCKET
}
