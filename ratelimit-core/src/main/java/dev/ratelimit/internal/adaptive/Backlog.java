package dev.ratelimit.internal.adaptive;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.time.MicroClock;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;

/**
 * The requests that wait for one of a server's thread pools or event loops, before any filter can count them. An empty
 * task is put in the same queue, and tells how long the wait is.
 */
public final class Backlog {
    private static final long MICROS_BETWEEN_TASKS = 10_000;
    private static final double SMOOTHING_MICROS = 400_000;
    // A pause of the whole JVM is no queue, and counts for no more than this.
    private static final long MAX_STEP_MICROS = 100_000;
    // A backlog begins when the task waits for more than the first share of the time, and ends below the second.
    private static final double STANDS_FROM = 0.92;
    private static final double CLEARS_BELOW = 0.7;
    private static final long NOT_WAITING = Long.MAX_VALUE;

    private final Executor threads;
    private final MicroClock clock;

    @GuardedBy("this")
    private long sentMicros;

    @GuardedBy("this")
    private long waitingSinceMicros = NOT_WAITING;

    @GuardedBy("this")
    private long countedMicros;

    @GuardedBy("this")
    private double waitingPart;

    @GuardedBy("this")
    private double standsFrom = STANDS_FROM;

    public Backlog(Executor threads, MicroClock clock) {
        this.threads = threads;
        this.clock = clock;
    }

    /** How long the request that asks has waited at least. Zero unless there has been a queue for about a second. */
    public long waitedMicros() {
        long now = clock.nowMicros();
        synchronized (this) {
            count(now);
            if (waitingSinceMicros != NOT_WAITING) {
                return waitingPart > standsFrom ? now - waitingSinceMicros : 0;
            }
            if (now - sentMicros < MICROS_BETWEEN_TASKS) {
                return 0;
            }
            sentMicros = now;
            waitingSinceMicros = now;
        }
        try {
            threads.execute(this::ran);
        } catch (RejectedExecutionException stopping) {
            ran();
        }
        return 0;
    }

    private synchronized void ran() {
        count(clock.nowMicros());
        waitingSinceMicros = NOT_WAITING;
    }

    @GuardedBy("this")
    private void count(long nowMicros) {
        boolean waiting = waitingSinceMicros != NOT_WAITING;
        long micros = Math.max(0, Math.min(nowMicros - countedMicros, waiting ? MAX_STEP_MICROS : Long.MAX_VALUE));
        waitingPart += ((waiting ? 1 : 0) - waitingPart) * (1 - Math.exp((double) -micros / SMOOTHING_MICROS));
        countedMicros = nowMicros;
        standsFrom = waitingPart > standsFrom ? CLEARS_BELOW : STANDS_FROM;
    }
}
