package dev.ratelimit;

import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Thrown when a rule refuses a call. If you don't catch it in a web request, the client gets a 429, or a 403 or 503 for
 * some {@linkplain Decision.Reason reasons}. It has no stack trace, which keeps a flood of refusals cheap.
 *
 * <pre>{@code
 * try {
 *     return search(query);
 * } catch (RateLimitExceededException e) {
 *     retryLater(query, e.getDecision().getRetryAfter());
 *     return List.of();
 * }
 * }</pre>
 */
public class RateLimitExceededException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    private transient Decision decision;

    /** The decision, while the exception is in serial form. */
    private @Nullable SavedRefusal saved;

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
        if (decision.getReason() == Decision.Reason.MISSING_KEY) {
            return "The call has no value for its rate limit's key";
        }
        return (decision.getReason() == Decision.Reason.OVERLOADED
                        ? "The service is overloaded: "
                        : "Rate limit exceeded: ")
                + decision.getQuotas().stream()
                        .filter(Quota::isViolated)
                        .map(Quota::getPolicy)
                        .toList();
    }

    private void writeObject(ObjectOutputStream out) throws IOException {
        saved = SavedRefusal.of(decision);
        out.defaultWriteObject();
    }

    private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
        in.defaultReadObject();
        // An older release wrote no decision.
        decision = saved == null ? new SavedRefusal(Decision.Reason.LIMIT, false, List.of(), null) : saved;
    }
}
