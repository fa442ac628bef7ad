package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.redis.script.Batch;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.StoreUnavailableException;
import dev.ratelimit.internal.time.MicroClock;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Batches the calls of one connection, with no thread and no timer. A caller queues its call and, if the wire is free,
 * sends the queue itself; each reply sends whatever has queued since. So a lone call waits for nothing.
 */
final class Batcher {

    // Room for every pending decision, and as many amendments.
    static final int QUEUE_CAPACITY = 200_000;

    // A step may name two keys, and Lua's unpack fails at 8,000.
    private static final int MAX_BATCH_STEPS = 256;
    private static final int MIN_SPLIT_COMMANDS = 16;
    private static final int MAX_IN_FLIGHT = 4;
    // On a faster link, a second batch in flight only makes both smaller, unless this many commands wait for it.
    private static final int BACKLOG_COMMANDS = 128;
    private static final long PIPELINING_ROUND_TRIP_NANOS = 600_000;

    /** Hears how script calls ended. */
    interface Listener {
        /** Runs the work that completes the commands of one reply. */
        void complete(Runnable completions);

        void onReply(Batcher from, long roundTripNanos);

        void onFailure(Batcher from, List<PendingCommand> commands, Throwable failure);
    }

    private final Connection connection;
    private final @Nullable MicroClock applicationClock;
    private final Sharding sharding;
    private final Listener listener;
    private final Queue<PendingCommand> queue = new ConcurrentLinkedQueue<>();
    private final AtomicInteger queued = new AtomicInteger();
    private final AtomicInteger openRefunds = new AtomicInteger();
    private final AtomicInteger inFlight = new AtomicInteger();
    private volatile long bestRoundTripNanos = Long.MAX_VALUE;
    private volatile int batchCommands = MAX_BATCH_STEPS;
    private volatile long lastSendNanos;
    private volatile boolean stopped;

    Batcher(Connection connection, @Nullable MicroClock applicationClock, Sharding sharding, Listener listener) {
        this.sharding = sharding;
        this.connection = connection;
        this.applicationClock = applicationClock;
        this.listener = listener;
    }

    Connection connection() {
        return connection;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback takes both outcomes.
    void queue(PendingCommand command) {
        if (queued.incrementAndGet() > QUEUE_CAPACITY) {
            queued.decrementAndGet();
            command.completeExceptionally(new StoreUnavailableException("The queue for Redis is full", null));
            return;
        }
        if (command.command().op() == Command.Op.REFUND) {
            openRefunds.incrementAndGet();
            command.whenComplete((readings, failure) -> openRefunds.decrementAndGet());
        }
        queue.add(command);
        // The shard may have let go of this batcher, and then nobody else would.
        if (stopped) {
            drain();
        }
    }

    /** Fails what is queued, now and from now on. */
    void stop() {
        stopped = true;
        drain();
    }

    boolean isBusy() {
        return queued.get() > 0;
    }

    boolean isStopped() {
        return stopped;
    }

    /** Sends what is queued, as far as the wire is free. */
    void drain() {
        while (!queue.isEmpty()) {
            if (stopped) {
                takeBatch()
                        .forEach(command -> command.completeExceptionally(
                                new StoreUnavailableException("The connection was given up", null)));
            } else if (!maySend()) {
                return;
            } else {
                startBatch().ifPresent(this::send);
            }
        }
    }

    /** One thread at a time, or two might both find the wire free, and split a release from the claim behind it. */
    private synchronized Optional<List<PendingCommand>> startBatch() {
        if (!maySend()) {
            return Optional.empty();
        }
        inFlight.incrementAndGet();
        return Optional.of(takeBatch());
    }

    private boolean maySend() {
        int sending = inFlight.get();
        if (sending == 0) {
            return true;
        }
        // Two batches can change places on the way, and a claim must not overtake the release that makes room for it.
        if (openRefunds.get() > 0) {
            return false;
        }
        if (sending == 1 && queued.get() >= BACKLOG_COMMANDS) {
            return true;
        }
        long roundTrip = bestRoundTripNanos;
        return roundTrip >= PIPELINING_ROUND_TRIP_NANOS
                && sending < MAX_IN_FLIGHT
                && System.nanoTime() - lastSendNanos >= roundTrip / MAX_IN_FLIGHT;
    }

    private List<PendingCommand> takeBatch() {
        List<PendingCommand> batch = new ArrayList<>();
        int steps = 0;
        int taken = 0;
        for (PendingCommand command;
                steps < MAX_BATCH_STEPS && batch.size() < batchCommands && (command = queue.poll()) != null;
                taken++) {
            // A call that its caller gave up on was decided without Redis, and must not be charged here too.
            if (!command.isDone()) {
                batch.add(command);
                steps += command.command().steps().size();
            }
        }
        queued.addAndGet(-taken);
        return batch;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback takes both outcomes.
    private void send(List<PendingCommand> batch) {
        if (batch.isEmpty()) {
            inFlight.decrementAndGet();
            return;
        }
        Collection<List<PendingCommand>> groups = groups(batch);
        AtomicInteger unanswered = new AtomicInteger(groups.size());
        long sentNanos = System.nanoTime();
        lastSendNanos = sentNanos;
        Supplier<List<Call>> calls = () -> groups.stream().map(this::call).toList();
        for (Call call : groups.size() == 1 ? calls.get() : connection.inOneWrite(calls)) {
            List<PendingCommand> commands = call.commands();
            Batch script = call.script();
            call.reply().whenComplete((reply, failure) -> {
                long roundTripNanos = System.nanoTime() - sentNanos;
                boolean last = unanswered.decrementAndGet() == 0;
                if (failure != null) {
                    // First, so that a broken connection is given up before more is sent on it.
                    listener.onFailure(this, commands, failure);
                }
                if (last) {
                    // Half of the callers now waiting, so that Redis works on one half while the other is woken.
                    batchCommands = Math.max(MIN_SPLIT_COMMANDS, (batch.size() + queued.get() + 1) / 2);
                    inFlight.decrementAndGet();
                    drain();
                }
                if (failure == null) {
                    listener.complete(() -> script.complete(reply));
                }
                if (failure == null && last) {
                    bestRoundTripNanos = Math.min(bestRoundTripNanos, roundTripNanos);
                    listener.onReply(this, roundTripNanos);
                }
            });
        }
    }

    private record Call(List<PendingCommand> commands, Batch script, CompletableFuture<byte[]> reply) {}

    private Call call(List<PendingCommand> commands) {
        Batch script = Batch.of(commands, applicationClock);
        return new Call(
                commands,
                script,
                connection.eval(script.invocation(), commands.get(0).isAsking()));
    }

    /** One script can't span shards. */
    private Collection<List<PendingCommand>> groups(List<PendingCommand> batch) {
        Object first = groupOf(batch.get(0));
        for (PendingCommand command : batch) {
            if (!groupOf(command).equals(first)) {
                return batch.stream()
                        .collect(Collectors.groupingBy(this::groupOf))
                        .values();
            }
        }
        return List.of(batch);
    }

    private Object groupOf(PendingCommand command) {
        String partition = sharding.partitionOf(command.command().caller());
        return command.isAlone() ? command : command.isAsking() ? List.of(partition) : partition;
    }
}
