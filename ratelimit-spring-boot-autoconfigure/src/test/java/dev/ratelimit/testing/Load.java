package dev.ratelimit.testing;

import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAccumulator;
import java.util.function.IntSupplier;
import java.util.function.IntUnaryOperator;

/** Steady requests from four threads, until it is closed. */
public final class Load implements AutoCloseable {
    private final Set<Integer> statuses = ConcurrentHashMap.newKeySet();
    private final LongAccumulator slowestNanos = new LongAccumulator(Math::max, 0);
    private final CompletableFuture<?> running;
    private volatile boolean stopped;

    public Load(IntUnaryOperator request) {
        running = CompletableFuture.runAsync(
                () -> Parallel.map(4, 4, thread -> {
                    for (int i = thread; !stopped; i++) {
                        int nth = i;
                        statuses.add(timed(() -> request.applyAsInt(nth)));
                        Waits.sleep(Duration.ofMillis(5));
                    }
                    return true;
                }),
                task -> new Thread(task).start());
    }

    /** Counts another request's time along with its own. */
    int timed(IntSupplier request) {
        long start = System.nanoTime();
        int status = request.getAsInt();
        slowestNanos.accumulate(System.nanoTime() - start);
        return status;
    }

    public Set<Integer> statuses() {
        return statuses;
    }

    public Duration slowest() {
        return Duration.ofNanos(slowestNanos.get());
    }

    @Override
    public void close() {
        stopped = true;
        running.join();
    }
}
