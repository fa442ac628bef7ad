package dev.ratelimit.internal.background;

import java.util.concurrent.Executor;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;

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

    private static ForkJoinWorkerThread newThread(ForkJoinPool pool) {
        ForkJoinWorkerThread thread = ForkJoinPool.defaultForkJoinWorkerThreadFactory.newThread(pool);
        thread.setName("ratelimit-callback-" + thread.getId());
        thread.setContextClassLoader(Callbacks.class.getClassLoader());
        return thread;
    }

    /** Threads are made as they are needed. */
    @Override
    public void start() {}

    @Override
    public void execute(Runnable callback) {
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
