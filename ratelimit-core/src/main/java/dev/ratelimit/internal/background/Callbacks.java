package dev.ratelimit.internal.background;

import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Runs the application's callbacks, which may block, away from the threads that read the store and keep time. One
 * thread takes them in turn, which is fastest. Whenever one has waited for 2 ms, the threads are doubled.
 */
public final class Callbacks implements Executor, Service {
    private static final int MAX_THREADS = 256;
    private static final long PATIENCE_MICROS = 2_000;

    /** Callbacks that were handed over together. Any thread may take the next. */
    private record Bundle(List<Runnable> callbacks, AtomicInteger taken) {
        boolean hasMore() {
            return taken.get() < callbacks.size();
        }
    }

    private final ThreadPoolExecutor threads = new ThreadPoolExecutor(
            0,
            Integer.MAX_VALUE,
            1,
            TimeUnit.MINUTES,
            new SynchronousQueue<>(),
            Periodic.daemons("callback"),
            (task, stopped) -> task.run());
    private final Timers timers;
    // Each callback is of a pending decision or a running call, and those are bounded.
    private final Queue<Bundle> queue = new ConcurrentLinkedQueue<>();
    private final AtomicInteger workers = new AtomicInteger();
    private final AtomicBoolean watched = new AtomicBoolean();
    private final AtomicReference<@Nullable Thread> gatherer = new AtomicReference<>();
    // Only the gatherer uses it.
    private final List<Runnable> gathered = new ArrayList<>();

    public Callbacks(Timers timers) {
        this.timers = timers;
    }

    /** Runs work that gives many callbacks, and hands them over together. One by one, each would wake a thread. */
    public void gather(Runnable work) {
        boolean gathers = gatherer.compareAndSet(null, Thread.currentThread());
        try {
            work.run();
        } finally {
            if (gathers) {
                List<Runnable> callbacks = List.copyOf(gathered);
                gathered.clear();
                gatherer.set(null);
                handOver(callbacks);
            }
        }
    }

    @Override
    public void execute(Runnable callback) {
        if (Thread.currentThread().equals(gatherer.get())) {
            gathered.add(callback);
        } else {
            handOver(List.of(callback));
        }
    }

    private void handOver(List<Runnable> callbacks) {
        if (!callbacks.isEmpty()) {
            queue.add(new Bundle(callbacks, new AtomicInteger()));
            attend();
        }
    }

    /**
     * Starts a thread if none is running. If a callback may have to wait behind another, it also schedules a check for
     * more threads.
     */
    @SuppressWarnings("FutureReturnValueIgnored") // Looking can't fail.
    private void attend() {
        Bundle oldest = queue.peek();
        boolean starts = oldest != null && workers.compareAndSet(0, 1);
        if (oldest != null
                && !(starts && oldest.callbacks().size() == 1 && queue.size() == 1)
                && watched.compareAndSet(false, true)) {
            List<Bundle> waiting = List.copyOf(queue);
            try {
                timers.scheduler().schedule(() -> look(waiting), PATIENCE_MICROS, TimeUnit.MICROSECONDS);
            } catch (RejectedExecutionException stopped) {
                watched.set(false);
            }
        }
        if (starts) {
            threads.execute(this::work);
        }
    }

    private void work() {
        try {
            for (Bundle bundle; (bundle = queue.peek()) != null; ) {
                int next = bundle.taken().getAndIncrement();
                if (next >= bundle.callbacks().size() - 1) {
                    queue.remove(bundle);
                }
                if (next < bundle.callbacks().size()) {
                    bundle.callbacks().get(next).run();
                    Thread.interrupted();
                }
            }
        } finally {
            workers.decrementAndGet();
            attend();
        }
    }

    private void look(List<Bundle> waiting) {
        if (waiting.stream().anyMatch(Bundle::hasMore)) {
            for (int more = Math.min(workers.get(), MAX_THREADS - workers.get()); more > 0; more--) {
                workers.incrementAndGet();
                threads.execute(this::work);
            }
        }
        watched.set(false);
        attend();
    }

    @Override
    public void close() {
        threads.shutdown();
    }
}
