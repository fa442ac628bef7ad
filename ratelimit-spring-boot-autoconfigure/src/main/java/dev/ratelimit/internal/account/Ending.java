package dev.ratelimit.internal.account;

/** How a call that was let in ended. */
enum Ending {
    SUCCEEDED,
    FAILED,
    /** A success that {@code reset-on-success} does not reward. */
    PROVED_NOTHING,
    /** It was refused or cancelled before its work began. */
    NEVER_BEGAN;

    static Ending of(boolean failed) {
        return failed ? FAILED : SUCCEEDED;
    }
}
