package dev.ratelimit.simulation;

import dev.ratelimit.Decision;
import java.util.Locale;

/** What one caller asked and was told. Times are the world's, and {@link #NEVER} until the thing has happened. */
final class Request {
    static final long NEVER = Long.MAX_VALUE / 2;

    final int node;
    final String caller;
    final long cost;
    final long asked;
    long gaveUp = NEVER;
    long answered = NEVER;
    Decision.Reason reason;
    boolean isApproximate;
    long retryAfter;
    /** When its work ended, and it was settled and closed. */
    long ended = NEVER;

    long refund;
    /** Its node died before it ended. */
    boolean wasKilled;

    Request(int node, String caller, long cost, long asked) {
        this.node = node;
        this.caller = caller;
        this.cost = cost;
        this.asked = asked;
    }

    boolean isServed() {
        return reason == Decision.Reason.ALLOWED;
    }

    long waited() {
        return answered - asked;
    }

    /** Whether it was waiting for its answer at any moment of that stretch. */
    boolean isPendingIn(long from, long to) {
        return asked <= to && answered >= from;
    }

    @Override
    public String toString() {
        return "%s on node %d, cost %d: asked at %s, %s%s at %s%s%s%s"
                .formatted(
                        caller,
                        node,
                        cost,
                        time(asked),
                        reason,
                        isApproximate ? " (approximate)" : "",
                        time(answered),
                        retryAfter == 0 ? "" : ", retry after " + retryAfter / 1e6,
                        gaveUp == NEVER ? "" : ", gave up at " + time(gaveUp),
                        ended == NEVER
                                ? ""
                                : (wasKilled ? ", killed at " : ", ended at ")
                                        + time(ended)
                                        + (refund == 0 ? "" : " with a refund of " + refund));
    }

    /** In seconds, without the leading digits that all times share. */
    static String time(long micros) {
        return String.format(Locale.ROOT, "%.6f", micros % 100_000_000 / 1e6);
    }
}
