package dev.ratelimit.internal.account;

/** How a call that was let in ended. */
enum Ending {
    SUCCEEDED,
    FAILED,
    /** It was refused or cancelled before its work began. */
    NEVER_BEGAN;

    static Ending of(boolean failed) {
        return failed ? FAILED : SUCCEEDED;
    }
}
