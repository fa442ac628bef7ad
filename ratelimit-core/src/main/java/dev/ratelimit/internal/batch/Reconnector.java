package dev.ratelimit.internal.batch;

import dev.ratelimit.internal.background.Periodic;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * Tries to connect until it is told to stop. An attempt may hang for the whole connect timeout, so the next doesn't
 * wait for it: recovery takes no longer for a server that was slow to fail.
 */
final class Reconnector {
    private static final int MAX_ATTEMPTS = 12;
    private static final long AFTER_FAILURE_NANOS = TimeUnit.MILLISECONDS.toNanos(200);
    private static final long BESIDE_ANOTHER_NANOS = TimeUnit.MILLISECONDS.toNanos(450);

    private final ThreadPoolExecutor attempts = new ThreadPoolExecutor(
            0,
            MAX_ATTEMPTS,
            5,
            TimeUnit.SECONDS,
            new SynchronousQueue<>(),
            Periodic.daemons("connect"),
            new ThreadPoolExecutor.DiscardPolicy());
    private final Runnable attempt;
    private long begunNanos = System.nanoTime() - BESIDE_ANOTHER_NANOS;

    Reconnector(Runnable attempt) {
        this.attempt = attempt;
    }

    /**
     * Begins an attempt, unless the last one is too recent. {@code patient} means that no attempt begins while another
     * is running.
     */
    void tryIfDue(boolean patient) {
        boolean busy = attempts.getActiveCount() > 0;
        if (!(busy && patient)
                && System.nanoTime() - begunNanos >= (busy ? BESIDE_ANOTHER_NANOS : AFTER_FAILURE_NANOS)) {
            begunNanos = System.nanoTime();
            attempts.execute(attempt);
        }
    }

    void close() {
        attempts.shutdownNow();
    }
}
