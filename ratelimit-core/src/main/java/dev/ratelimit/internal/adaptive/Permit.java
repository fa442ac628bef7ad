package dev.ratelimit.internal.adaptive;

/** One call in a pool. Guarded by the pool's lock. */
public final class Permit {
    final long threadId;
    final long startMicros;
    final LatencyTrend.Step step;

    Object route = "";
    boolean failed;
    /** How many waits for other rules it is in. Meanwhile it is not running. */
    int waits;

    long waitingSinceMicros;
    long waitedMicros;

    Permit(long threadId, long startMicros, LatencyTrend.Step step) {
        this.threadId = threadId;
        this.startMicros = startMicros;
        this.step = step;
    }
}
