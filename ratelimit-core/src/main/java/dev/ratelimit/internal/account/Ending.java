package dev.ratelimit.internal.account;

/** What a call's outcome means under one rule. */
enum Ending {
    SUCCEEDED,
    FAILED,
    /** No failure, but not a success that {@code reset-on-success} rewards either. */
    PROVED_NOTHING,
    /** Nobody knows how it would have ended, so it stays charged whatever the rule counts. */
    CUT_SHORT,
    /** It was refused or cancelled before its work began. */
    NEVER_BEGAN
}
