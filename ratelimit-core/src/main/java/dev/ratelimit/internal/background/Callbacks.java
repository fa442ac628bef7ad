package dev.ratelimit.internal.background;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Runs the application's callbacks, which may block, away from the threads that read the store and keep time. One thread
 * takes them in turn, which is fastest. Whenever one has waited for 2 ms, the threads are doubled.
 */
public final class Callbacks implements Executor, Service {
    private static final int MAX_THREADS = 256;
    private static final long PATIENCE_MICROS = 2_000;

    private final ThreadPoolExecutor threads = new ThreadPoolExecutor(
            0,
            Integer.MAX_VALUE,
            1,
            TimeUnit.MINUTES,
            new SynchronousQueue<>(),
            Periodic.daemons("callback"),
            (task, stopped) -> task.run());
    private final Timers timers;
    // Each is of a pending decision or a running call, and those are bounded.
    private final Queue<Runnable> queue = new ConcurrentLinkedQueue<>();
    private final AtomicInteger workers = new AtomicInteger();
    private final AtomicInteger gatherers = new AtomicInteger();
    private final AtomicBoolean watched = new AtomicBoolean();

    public Callbacks(Timers timers) {
        this.timers = timers;
    }

    /** Runs work that gives many callbacks, and hands them over together. One by one, each would wake a thread. */
    public void gather(Runnable work) {
        gatherers.incrementAndGet();
        try {
            work.run();
        } finally {
            gatherers.decrementAndGet();
            handOver();
        }
    }

    @Override
    public void execute(Runnable callback) {
        queue.add(callback);
        if (gatherers.get() == 0) {
            handOver();
        }
    }

    private void handOver() {
        if (queue.isEmpty()) {
            return;
        }
        if (workers.compareAndSet(0, 1)) {
            threads.execute(this::work);
        } else {
            watch();
        }
    }

    private void work() {
        try {
            for (Runnable callback; (callback = queue.poll()) != null; ) {
                watch();
                callback.run();
                Thread.interrupted();
            }
        } finally {
            workers.decrementAndGet();
            handOver();
        }
    }

    /** Puts a marker behind the callbacks that wait, and looks whether it has been reached in time. */
    @SuppressWarnings("FutureReturnValueIgnored") // Looking can't fail.
    private void watch() {
        if (!watched.get() && !queue.isEmpty() && watched.compareAndSet(false, true)) {
            AtomicBoolean reached = new AtomicBoolean();
            Runnable marker = () -> reached.set(true);
            queue.add(marker);
            try {
                timers.scheduler()
                        .schedule(
                                () -> look(!reached.get() && queue.remove(marker)),
                                PATIENCE_MICROS,
                                TimeUnit.MICROSECONDS);
            } catch (RejectedExecutionException stopped) {
                watched.set(false);
            }
        }
    }

    private void look(boolean isLate) {
        int running = workers.get();
        for (int more = isLate ? Math.min(Math.min(running, MAX_THREADS - running), queue.size()) : 0;
                more > 0;
                more--) {
            workers.incrementAndGet();
            threads.execute(this::work);
        }
        watched.set(false);
        handOver();
    }

    @Override
    public void close() {
        threads.shutdown();
    }
}
