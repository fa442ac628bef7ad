package dev.ratelimit.internal.background;

import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/** Runs one background task at a fixed delay, on a daemon thread of its own. A failed run doesn't stop the next. */
public final class Periodic implements AutoCloseable {

    private static final Log LOG = LogFactory.getLog(Periodic.class);

    private final ScheduledExecutorService executor;
    private final Runnable guarded;
    private final AtomicBoolean runRequested = new AtomicBoolean();
    private final AtomicBoolean repeats = new AtomicBoolean();

    public Periodic(String name, Runnable task) {
        this.executor = new ScheduledThreadPoolExecutor(1, daemons(name), new ThreadPoolExecutor.DiscardPolicy());
        this.guarded = () -> {
            runRequested.set(false);
            try {
                task.run();
            } catch (StoreUnavailableException e) {
                // The breaker has reported the outage once already.
                LOG.debug("ratelimit-" + name + " skipped a run", e);
            } catch (RuntimeException e) {
                LOG.warn("ratelimit-" + name + " failed and will run again", e);
            }
        };
    }

    public static ThreadFactory daemons(String name) {
        CustomizableThreadFactory factory = new CustomizableThreadFactory("ratelimit-" + name + "-");
        factory.setDaemon(true);
        return task -> {
            Thread thread = factory.newThread(task);
            // It would inherit Tomcat's loader, and Tomcat would report it as a leak at shutdown.
            thread.setContextClassLoader(Periodic.class.getClassLoader());
            return thread;
        };
    }

    /** Later calls do nothing. */
    @SuppressWarnings("FutureReturnValueIgnored") // The task reports its own failures.
    public Periodic every(Duration delay) {
        if (!repeats.get() && repeats.compareAndSet(false, true)) {
            executor.scheduleWithFixedDelay(guarded, delay.toNanos(), delay.toNanos(), TimeUnit.NANOSECONDS);
        }
        return this;
    }

    /** Runs the task on the calling thread, with failures handled as in the background. */
    public void runHere() {
        guarded.run();
    }

    /** Asks for a run now. At most one such request is queued. */
    public void runSoon() {
        if (runRequested.compareAndSet(false, true)) {
            executor.execute(guarded);
        }
    }

    /** Takes no more requests for a run. Returns false if those that were made have not ended in so long. */
    public boolean finish(Duration time) {
        executor.shutdown();
        try {
            return executor.awaitTermination(time.toNanos(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    @Override
    public void close() {
        executor.shutdownNow();
    }
}
