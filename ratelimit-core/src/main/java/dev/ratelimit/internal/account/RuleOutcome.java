package dev.ratelimit.internal.account;

import dev.ratelimit.internal.rule.Count;

/** What a call's outcome means under one rule. */
public enum RuleOutcome {
    /** It was refused or cancelled before its work began. */
    NEVER_BEGAN,
    SUCCEEDED,
    /** No failure, but not a success that {@code reset-on-success} rewards either. */
    PROVED_NOTHING,
    FAILED,
    /** Nobody knows how it would have ended, so it stays charged whatever the rule counts. */
    CUT_SHORT;

    /** How two calls that share a charge have ended together. Their order doesn't matter. */
    RuleOutcome and(RuleOutcome other) {
        RuleOutcome first = compareTo(other) < 0 ? this : other;
        RuleOutcome last = compareTo(other) < 0 ? other : this;
        return last == FAILED && first != NEVER_BEGAN && first != FAILED ? CUT_SHORT : last;
    }

    boolean isCountedUnder(Count count) {
        return switch (this) {
            case NEVER_BEGAN -> false;
            case SUCCEEDED, PROVED_NOTHING -> !count.isOfFailures();
            case FAILED -> count != Count.SUCCESSES;
            case CUT_SHORT -> true;
        };
    }
}
