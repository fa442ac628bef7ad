package dev.ratelimit.internal.background;

import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;

/** The one thread that ends waits. What runs on it must not block. */
public final class Timers implements Service {
    private final ScheduledThreadPoolExecutor scheduler = new ScheduledThreadPoolExecutor(1, Periodic.daemons("timer"));

    @Override
    public void start() {
        scheduler.setRemoveOnCancelPolicy(true);
    }

    /** Rejects tasks once the limiter has stopped. */
    public ScheduledExecutorService scheduler() {
        return scheduler;
    }

    /** Ends every wait now, since nobody would end it later. */
    @Override
    public void close() {
        scheduler.shutdown();
        for (Runnable task : scheduler.getQueue().toArray(Runnable[]::new)) {
            task.run();
            scheduler.remove(task);
        }
    }
}
