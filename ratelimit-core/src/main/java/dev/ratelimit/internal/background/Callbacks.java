package dev.ratelimit.internal.background;

import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** Runs the application's callbacks, which may block, away from the threads that read Redis and keep time. */
public final class Callbacks implements Executor, Service {
    private static final int MAX_THREADS = 256;

    // A fork-join pool, because it adds a thread for each callback that joins another future.
    private final ForkJoinPool pool = new ForkJoinPool(
            Math.max(2, Runtime.getRuntime().availableProcessors()),
            Callbacks::newThread,
            null,
            true,
            0,
            MAX_THREADS,
            1,
            full -> true,
            1,
            TimeUnit.MINUTES);

    private final Queue<Runnable> held = new ConcurrentLinkedQueue<>();
    private final AtomicInteger holders = new AtomicInteger();

    private static ForkJoinWorkerThread newThread(ForkJoinPool pool) {
        ForkJoinWorkerThread thread = ForkJoinPool.defaultForkJoinWorkerThreadFactory.newThread(pool);
        thread.setName("ratelimit-callback-" + thread.getId());
        thread.setContextClassLoader(Callbacks.class.getClassLoader());
        return thread;
    }

    /** Threads are made as they are needed. */
    @Override
    public void start() {}

    /** Runs work that gives many callbacks, and hands them over together. One by one, each would wake the pool. */
    public void gather(Runnable work) {
        holders.incrementAndGet();
        try {
            work.run();
        } finally {
            holders.decrementAndGet();
            handOver();
        }
    }

    @Override
    public void execute(Runnable callback) {
        held.add(callback);
        if (holders.get() == 0) {
            handOver();
        }
    }

    /** Each is a task of its own, so that one which blocks holds up no other. */
    private void handOver() {
        if (held.isEmpty()) {
            return;
        }
        List<Runnable> callbacks = new ArrayList<>();
        for (Runnable callback; (callback = held.poll()) != null; ) {
            callbacks.add(callback);
        }
        submit(callbacks.size() == 1 ? callbacks.get(0) : () -> callbacks.forEach(this::submit));
    }

    private void submit(Runnable callback) {
        try {
            pool.execute(callback);
        } catch (RejectedExecutionException stopped) {
            callback.run();
        }
    }

    @Override
    public void close() {
        pool.shutdown();
    }
}
