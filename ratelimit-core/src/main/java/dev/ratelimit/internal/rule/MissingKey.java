package dev.ratelimit.internal.rule;

/** What a rule does with a call whose key has a part with no value. */
public enum MissingKey {
    ADDRESS,
    REFUSE,
    SKIP
}
