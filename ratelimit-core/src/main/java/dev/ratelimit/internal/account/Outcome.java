package dev.ratelimit.internal.account;

import dev.ratelimit.internal.rule.FailureStatuses;
import dev.ratelimit.internal.rule.Rule;

/**
 * How an admitted call ended. Outside HTTP, a return counts as a 200 and an exception as a 500.
 *
 * @param usual what it means to a rule with no {@code failure-statuses}
 */
public record Outcome(int status, RuleOutcome usual, CredentialCheck check) {
    /** What the check of its credentials has made known. */
    public enum CredentialCheck {
        /** Only the status tells. */
        UNSEEN,
        REJECTED,
        /** The user store failed, which Spring Security answers as it does a wrong password. */
        UNCHECKED
    }

    private static final int NOT_MODIFIED = 304;
    private static final int UNAUTHORIZED = 401;

    public static final Outcome RETURNED = answered(200);
    public static final Outcome CUT_SHORT = new Outcome(0, RuleOutcome.CUT_SHORT);
    static final Outcome NEVER_BEGAN = new Outcome(0, RuleOutcome.NEVER_BEGAN);

    public Outcome(int status, RuleOutcome usual) {
        this(status, usual, CredentialCheck.UNSEEN);
    }

    public Outcome with(CredentialCheck seen) {
        return seen == check ? this : new Outcome(status, usual, seen);
    }

    public static Outcome answered(int status) {
        return new Outcome(status, status >= 400 ? RuleOutcome.FAILED : RuleOutcome.SUCCEEDED);
    }

    /** An exception or a failed login, whatever status it was answered with. */
    public static Outcome failed(int status) {
        return new Outcome(status, RuleOutcome.FAILED);
    }

    /**
     * A request's outcome.
     *
     * @param failure the status that an exception or a failed login stands for if the response shows no error, or zero
     */
    public static Outcome ofRequest(int status, int failure) {
        return failure == 0 ? answered(status) : failed(status >= 400 ? status : failure);
    }

    public boolean isFailure() {
        return usual == RuleOutcome.FAILED;
    }

    public boolean isServerError() {
        return status >= 500;
    }

    boolean isRedirect() {
        return status / 100 == 3 && status != NOT_MODIFIED;
    }

    public boolean isCutShort() {
        return usual == RuleOutcome.CUT_SHORT;
    }

    /** For a success that is no login, as a preflight's is, and so clears no count. */
    public Outcome provingNothing() {
        return usual == RuleOutcome.SUCCEEDED ? new Outcome(status, RuleOutcome.PROVED_NOTHING, check) : this;
    }

    /** Whether the status is one that the limiter refuses with. */
    boolean looksRefused() {
        return status == 429 || status == 503 || status == 403;
    }

    RuleOutcome under(Rule rule) {
        FailureStatuses failures = rule.failureStatuses();
        if ((failures == null && !rule.countsRejections()) || status == 0) {
            return usual;
        }
        if (rule.countsRejections() && check != CredentialCheck.UNSEEN) {
            return check == CredentialCheck.REJECTED ? RuleOutcome.FAILED : RuleOutcome.PROVED_NOTHING;
        }
        boolean isListed =
                (rule.countsRejections() && status == UNAUTHORIZED) || (failures != null && failures.include(status));
        // An error that is not listed must not clear a guesser's count.
        return isListed ? RuleOutcome.FAILED : usual == RuleOutcome.FAILED ? RuleOutcome.PROVED_NOTHING : usual;
    }
}
