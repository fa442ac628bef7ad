package dev.ratelimit.internal.origin;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** A refusal in words and numbers that every protocol uses. */
public final class Refusals {

    /** The trailer that tells a gRPC client how long to wait. */
    public static final String GRPC_PUSHBACK = "grpc-retry-pushback-ms";

    private Refusals() {}

    /** Rounded up, so that a client who waits that long is not early. */
    public static long seconds(Duration wait) {
        return wait.plusNanos(999_999_999).toSeconds();
    }

    /** Null if waiting won't help. */
    public static @Nullable Long retrySeconds(Decision refusal) {
        return refusal.getRetryAfter().map(Refusals::seconds).orElse(null);
    }

    public static String explain(Decision refusal) {
        Long seconds = retrySeconds(refusal);
        return new RateLimitExceededException(refusal).getMessage()
                + (seconds == null ? ". Trying again won't help." : ". Retry in " + seconds + " s.");
    }

    /** The number of gRPC's status for it. */
    public static int grpcCode(Decision refusal) {
        return switch (refusal.getReason()) {
            case UNAVAILABLE, OVERLOADED -> 14;
            case MISSING_KEY -> 7;
            default -> 8;
        };
    }

    /** A negative time tells gRPC's clients not to retry. */
    public static String grpcPushbackMillis(Decision refusal) {
        return refusal.getRetryAfter()
                .map(wait -> wait.plusNanos(999_999).toMillis())
                .orElse(-1L)
                .toString();
    }

    /** For a tool of a language model, which is shown nothing but the message. */
    public static final class Explained extends RateLimitExceededException {
        private static final long serialVersionUID = 1L;

        public Explained(Decision refusal) {
            super(refusal);
        }

        @Override
        public String getMessage() {
            return explain(getDecision());
        }
    }
}
