package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.store.MicroClock;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Batches the calls of one connection, with no thread and no timer. A caller queues its call and, if the wire is free,
 * sends the queue itself; each reply sends whatever has queued since. So a lone call waits for nothing.
 */
final class Batcher {

    static final int QUEUE_CAPACITY = 10_000;

    // A step may name two keys, and Lua's unpack fails at 8,000.
    private static final int MAX_BATCH_STEPS = 256;
    private static final int MIN_SPLIT_CALLS = 16;
    private static final int MAX_IN_FLIGHT = 4;
    // On a faster link, a second batch in flight only makes both smaller.
    private static final long PIPELINING_ROUND_TRIP_NANOS = 600_000;

    /** Hears how script calls ended. */
    interface Listener {
        void onReply(Batcher from, long roundTripNanos);

        void onFailure(Batcher from, List<Call> calls, Throwable failure);
    }

    private final Connection connection;
    private final @Nullable MicroClock applicationClock;
    private final Listener listener;
    private final Queue<Call> queue = new ConcurrentLinkedQueue<>();
    private final AtomicInteger queued = new AtomicInteger();
    private final AtomicInteger inFlight = new AtomicInteger();
    private volatile long bestRoundTripNanos = Long.MAX_VALUE;
    private volatile int batchCalls = MAX_BATCH_STEPS;
    private volatile long lastSendNanos;
    private volatile boolean stopped;

    Batcher(Connection connection, @Nullable MicroClock applicationClock, Listener listener) {
        this.connection = connection;
        this.applicationClock = applicationClock;
        this.listener = listener;
    }

    Connection connection() {
        return connection;
    }

    void submit(Call call) {
        if (queued.incrementAndGet() > QUEUE_CAPACITY) {
            queued.decrementAndGet();
            call.completeExceptionally(new StoreUnavailableException("The queue for Redis is full", null));
            return;
        }
        queue.add(call);
        drain();
    }

    /** Fails what is queued, now and from now on. */
    void stop() {
        stopped = true;
        drain();
    }

    boolean isStopped() {
        return stopped;
    }

    private void drain() {
        while (!queue.isEmpty()) {
            int sending = inFlight.get();
            if (stopped) {
                takeBatch()
                        .forEach(call -> call.completeExceptionally(
                                new StoreUnavailableException("The connection was given up", null)));
            } else if (sending > 0 && !mayOverlap(sending)) {
                return;
            } else if (inFlight.compareAndSet(sending, sending + 1)) {
                send(takeBatch());
            }
        }
    }

    private boolean mayOverlap(int sending) {
        long roundTrip = bestRoundTripNanos;
        return roundTrip >= PIPELINING_ROUND_TRIP_NANOS
                && sending < MAX_IN_FLIGHT
                && System.nanoTime() - lastSendNanos >= roundTrip / MAX_IN_FLIGHT;
    }

    private List<Call> takeBatch() {
        List<Call> batch = new ArrayList<>();
        int steps = 0;
        int taken = 0;
        for (Call call;
                steps < MAX_BATCH_STEPS && batch.size() < batchCalls && (call = queue.poll()) != null;
                taken++) {
            // A call that its caller gave up on was decided without Redis, and must not be charged here too.
            if (!call.isDone()) {
                batch.add(call);
                steps += call.command().steps().size();
            }
        }
        queued.addAndGet(-taken);
        return batch;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback takes both outcomes.
    private void send(List<Call> batch) {
        if (batch.isEmpty()) {
            inFlight.decrementAndGet();
            return;
        }
        Collection<List<Call>> groups = bySlot(batch);
        AtomicInteger unanswered = new AtomicInteger(groups.size());
        long sentNanos = System.nanoTime();
        lastSendNanos = sentNanos;
        for (List<Call> calls : groups) {
            Batch script = Batch.of(calls, applicationClock);
            connection.eval(script.invocation(), calls.get(0).isAsking()).whenComplete((reply, failure) -> {
                long roundTripNanos = System.nanoTime() - sentNanos;
                boolean last = unanswered.decrementAndGet() == 0;
                if (failure != null) {
                    // First, so that a broken connection is given up before more is sent on it.
                    listener.onFailure(this, calls, failure);
                }
                if (last) {
                    // Half of the callers now waiting, so that Redis works on one half while the other is woken.
                    batchCalls = Math.max(MIN_SPLIT_CALLS, (batch.size() + queued.get() + 1) / 2);
                    inFlight.decrementAndGet();
                    drain();
                }
                if (failure == null) {
                    script.complete(reply);
                }
                if (failure == null && last) {
                    bestRoundTripNanos = Math.min(bestRoundTripNanos, roundTripNanos);
                    listener.onReply(this, roundTripNanos);
                }
            });
        }
    }

    /** One script can't span cluster slots. Outside a cluster all calls are in slot 0. */
    private static Collection<List<Call>> bySlot(List<Call> batch) {
        int first = groupOf(batch.get(0));
        for (Call call : batch) {
            if (groupOf(call) != first) {
                return batch.stream()
                        .collect(Collectors.groupingBy(Batcher::groupOf))
                        .values();
            }
        }
        return List.of(batch);
    }

    private static int groupOf(Call call) {
        return call.slot() * 2 + (call.isAsking() ? 1 : 0);
    }
}
