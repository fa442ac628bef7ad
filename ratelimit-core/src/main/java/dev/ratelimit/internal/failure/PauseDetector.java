package dev.ratelimit.internal.failure;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/**
 * Adds up the time in which one thread could not run: a pause of the JVM, or a starved processor. While anything is
 * awaited, the thread is given a tick to run, and a tick that comes late was lost time.
 */
final class PauseDetector {
    // Any timer may be this late without a pause.
    private static final long SLACK_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

    private final ScheduledExecutorService thread;
    private final long tickNanos;

    @GuardedBy("this")
    private long lostNanos;

    @GuardedBy("this")
    private long dueNanos;

    @GuardedBy("this")
    private long wantedUntilNanos;

    @GuardedBy("this")
    private boolean ticking;

    PauseDetector(ScheduledExecutorService thread, long tickNanos) {
        this.thread = thread;
        this.tickNanos = tickNanos;
    }

    /** The total so far. It is kept up for at least {@code forNanos} more. */
    synchronized long read(long forNanos) {
        long now = System.nanoTime();
        if (!ticking || now + forNanos - wantedUntilNanos > 0) {
            wantedUntilNanos = now + forNanos;
        }
        if (!ticking) {
            arm(now);
        }
        return lostNanos + lateness(now);
    }

    @GuardedBy("this")
    private long lateness(long now) {
        return ticking && now - dueNanos > SLACK_NANOS ? now - dueNanos : 0;
    }

    private synchronized void tick() {
        long now = System.nanoTime();
        lostNanos += lateness(now);
        ticking = false;
        if (wantedUntilNanos - now > 0) {
            arm(now);
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A tick can't fail.
    @GuardedBy("this")
    private void arm(long now) {
        dueNanos = now + tickNanos;
        try {
            thread.schedule(this::tick, tickNanos, TimeUnit.NANOSECONDS);
            ticking = true;
        } catch (RejectedExecutionException stopped) {
            ticking = false;
        }
    }
}
