package dev.ratelimit;

/** Thrown in place of a call that a rule refused. It has no stack trace, since refusals come in floods. */
public class RateLimitExceededException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    private final transient Decision decision;

    public RateLimitExceededException(Decision decision) {
        super(describe(decision), null, true, false);
        this.decision = decision;
    }

    /** The refusal, with its quotas and retry time. */
    public Decision getDecision() {
        return decision;
    }

    private static String describe(Decision decision) {
        if (decision.isUnavailable()) {
            return "The rate limit store is unavailable";
        }
        return "Rate limit exceeded: "
                + decision.getQuotas().stream()
                        .filter(Quota::isViolated)
                        .map(Quota::getPolicy)
                        .toList();
    }
}
