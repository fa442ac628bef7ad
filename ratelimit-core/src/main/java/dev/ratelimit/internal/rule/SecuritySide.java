package dev.ratelimit.internal.rule;

/** On which side of Spring Security a rule meets its requests. */
public enum SecuritySide {
    BEFORE_SECURITY,
    AFTER_SECURITY
}
