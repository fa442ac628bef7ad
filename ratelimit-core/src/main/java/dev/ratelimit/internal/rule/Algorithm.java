package dev.ratelimit.internal.rule;

/** How a rate is counted. After a constant is added, the compiler asks for its {@code Bucket.Kind} and its usage. */
public enum Algorithm {
    TOKEN_BUCKET(true),
    FIXED_WINDOW(false),
    SLIDING_WINDOW(false),
    SLIDING_LOG(false),
    LEAKY_BUCKET(false);

    private final boolean hasBurst;

    Algorithm(boolean hasBurst) {
        this.hasBurst = hasBurst;
    }

    /** Whether units come back one by one at the limit's rate, and can be saved up to a burst. */
    public boolean hasBurst() {
        return hasBurst;
    }
}
