package dev.ratelimit.simulation;

import dev.ratelimit.internal.billing.World;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.Delayed;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;

/** One thread, whose tasks are events of the world. It has the constructors of the pools that it stands in for. */
public final class SimulatedExecutor extends ScheduledThreadPoolExecutor {
    private final World world = SimulatedJdk.world;
    private final Queue<Runnable> due = new ArrayDeque<>();
    private boolean isBusy;

    public SimulatedExecutor(int threads, ThreadFactory factory) {
        super(0);
    }

    public SimulatedExecutor(int threads, ThreadFactory factory, RejectedExecutionHandler whenFull) {
        super(0);
    }

    public SimulatedExecutor(
            int threads,
            int maxThreads,
            long idleTime,
            TimeUnit unit,
            BlockingQueue<Runnable> queue,
            ThreadFactory factory,
            RejectedExecutionHandler whenFull) {
        super(0);
    }

    @Override
    public ScheduledFuture<?> schedule(Runnable work, long delay, TimeUnit unit) {
        return schedule(Executors.callable(work), delay, unit);
    }

    @Override
    public <V> ScheduledFuture<V> schedule(Callable<V> work, long delay, TimeUnit unit) {
        Task<V> task = new Task<>(work);
        // Never early, and never in no time, so that a loop of tasks can't stop the clock.
        world.after(Math.max(0, unit.toMicros(delay)) + 1, () -> run(task));
        return task;
    }

    @Override
    public ScheduledFuture<?> scheduleWithFixedDelay(Runnable work, long firstDelay, long delay, TimeUnit unit) {
        return schedule(
                () -> {
                    work.run();
                    scheduleWithFixedDelay(work, delay, delay, unit);
                },
                firstDelay,
                unit);
    }

    /** A task that waits holds up those behind it. */
    private void run(Runnable task) {
        due.add(task);
        while (!isBusy && !due.isEmpty()) {
            isBusy = true;
            due.remove().run();
            isBusy = false;
        }
    }

    private static final class Task<V> extends FutureTask<V> implements ScheduledFuture<V> {
        Task(Callable<V> work) {
            super(work);
        }

        @Override
        protected void setException(Throwable failure) {
            throw new AssertionError("A background task failed: " + failure, failure);
        }

        @Override
        public long getDelay(TimeUnit unit) {
            throw new UnsupportedOperationException();
        }

        @Override
        public int compareTo(Delayed other) {
            throw new UnsupportedOperationException();
        }
    }
}
