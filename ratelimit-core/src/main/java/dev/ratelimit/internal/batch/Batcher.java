package dev.ratelimit.internal.batch;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.background.Inbox;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Groups the calls of one link into batches, with no thread and no timer of its own.
 *
 * <p>A caller queues its call. If no batch is in flight, the caller sends the queue itself, so a lone call waits for
 * nothing. Otherwise the next reply sends whatever has queued since, so batches grow with the load. A second batch goes
 * out beside the first only if the round trip is long or many calls wait.
 *
 * <p>A change must keep three things. No call is sent twice, since a lost reply may have been a charge. A call that has
 * timed out in the queue is not sent, since it was decided without the store. And a refund or release keeps its place
 * in the order: batches in flight together can overtake each other, so it is sent only when no other batch is in
 * flight, and none follows until it is answered.
 */
final class Batcher<L extends Link> {
    // Room for every pending decision, and as many amendments.
    static final int QUEUE_CAPACITY = 200_000;
    // A step may name two keys, and Lua's unpack fails at 8,000.
    private static final int MAX_BATCH_STEPS = 256;
    private static final int MIN_SPLIT_CALLS = 16;
    private static final int MAX_IN_FLIGHT = 4;
    // On a link that is faster than the round trip below, a second batch in flight only makes both smaller, unless this
    // many calls are waiting.
    private static final int BACKLOG_CALLS = 128;
    private static final long PIPELINING_ROUND_TRIP_NANOS = 600_000;

    private final L link;
    private final Server<L> server;
    // A call waits here first, so that queueing takes no lock.
    private final Inbox<Call> arrived = new Inbox<>();

    @GuardedBy("this")
    private final Queue<Call> older = new ArrayDeque<>();

    private volatile int olderCount;
    private final AtomicInteger openRefunds = new AtomicInteger();
    private final AtomicInteger inFlight = new AtomicInteger();
    private volatile long bestRoundTripNanos = Long.MAX_VALUE;
    private volatile int batchCalls = MAX_BATCH_STEPS;
    private volatile long lastSendNanos;
    // This is null until the batcher is stopped. From then on it receives every queued call.
    private volatile @Nullable Consumer<Call> successor;

    Batcher(L link, Server<L> server) {
        this.link = link;
        this.server = server;
    }

    L link() {
        return link;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback takes both outcomes.
    void queue(Call call) {
        if (call.command().op() == Command.Op.REFUND) {
            openRefunds.incrementAndGet();
            call.whenComplete((readings, failure) -> openRefunds.decrementAndGet());
        }
        arrived.add(call);
        // The server may have replaced this batcher meanwhile, and then nobody else would pass the call on.
        Consumer<Call> next = successor;
        if (next != null) {
            handOver(next);
        }
    }

    /** Fails what is queued, now and from now on. */
    void stop() {
        handOver(call -> call.fail("The connection was given up"));
    }

    /** Passes on what is queued, now and from now on. None of that has been sent. */
    void handOver(Consumer<Call> next) {
        successor = next;
        for (Call call; (call = takeOldest()) != null; ) {
            next.accept(call);
        }
    }

    private synchronized @Nullable Call takeOldest() {
        Call call = next(true);
        olderCount = older.size();
        return call;
    }

    /** It misses calls that another thread is just taking. That thread looks again afterwards, so none is left behind. */
    int queued() {
        return arrived.size() + olderCount;
    }

    boolean isStopped() {
        return successor != null;
    }

    /** Sends what is queued, as far as the wire is free. */
    void drain() {
        while (maySend()) {
            if (link.wasClosed()) {
                server.reconnect();
                return;
            }
            List<Call> batch = startBatch();
            if (!batch.isEmpty()) {
                send(batch);
            }
        }
    }

    private boolean maySend() {
        int sending = inFlight.get();
        return (sending == 0 || maySendBeside(sending)) && !isStopped() && queued() > 0;
    }

    private boolean maySendBeside(int sending) {
        // Two batches can change places on the way, and a claim must not overtake the release that makes room for it.
        if (openRefunds.get() > 0) {
            return false;
        }
        long roundTrip = bestRoundTripNanos;
        return (sending == 1 && queued() >= BACKLOG_CALLS)
                || (roundTrip >= PIPELINING_ROUND_TRIP_NANOS
                        && sending < MAX_IN_FLIGHT
                        && System.nanoTime() - lastSendNanos >= roundTrip / MAX_IN_FLIGHT);
    }

    /**
     * Only one thread builds a batch at a time. Otherwise two might both find no batch in flight, and split a release
     * from the claim behind it.
     */
    private synchronized List<Call> startBatch() {
        List<Call> batch = new ArrayList<>();
        int most = maySend() ? batchCalls : 0;
        boolean alone = inFlight.get() == 0;
        Call call;
        for (int steps = 0; steps < MAX_BATCH_STEPS && batch.size() < most && (call = next(alone)) != null; ) {
            // A call that its caller gave up on was decided without the store, and must not be charged here too.
            if (!call.isDone()) {
                batch.add(call);
                steps += call.command().steps().size();
            }
        }
        olderCount = older.size();
        inFlight.addAndGet(batch.isEmpty() ? 0 : 1);
        return batch;
    }

    /**
     * Takes the next call, but leaves a refund queued while another batch is in flight, since a release must not
     * overtake the renewal of its slot. A refund that has timed out is taken, so that it doesn't block the queue.
     */
    @GuardedBy("this")
    private @Nullable Call next(boolean alone) {
        if (older.isEmpty()) {
            older.addAll(arrived.takeAll());
        }
        Call first = older.peek();
        return first == null || (!alone && first.command().op() == Command.Op.REFUND && !first.isDone())
                ? null
                : older.poll();
    }

    private void send(List<Call> batch) {
        long sentNanos = System.nanoTime();
        lastSendNanos = sentNanos;
        List<Link.Part<?>> parts = link.send(batch);
        AtomicInteger unanswered = new AtomicInteger(parts.size());
        parts.forEach(part -> await(part, unanswered, batch.size(), sentNanos));
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback takes both outcomes.
    private <R> void await(Link.Part<R> part, AtomicInteger unanswered, int sentCalls, long sentNanos) {
        part.reply().whenComplete((reply, failure) -> {
            long roundTripNanos = System.nanoTime() - sentNanos;
            if (failure != null) {
                // The failure is reported first, so that a broken connection is given up before more is sent on it.
                server.onFailure(this, part.calls(), failure);
            }
            boolean last = unanswered.decrementAndGet() == 0;
            if (last) {
                // The next batch takes half of the waiting callers, so that the server works on one half while the
                // other is woken.
                batchCalls = Math.max(MIN_SPLIT_CALLS, (sentCalls + queued() + 1) / 2);
                inFlight.decrementAndGet();
                drain();
            }
            if (failure == null) {
                server.settings.completer().execute(() -> part.reader().accept(reply));
                if (last) {
                    bestRoundTripNanos = Math.min(bestRoundTripNanos, roundTripNanos);
                    server.onReply(this, roundTripNanos);
                }
            }
        });
    }
}
