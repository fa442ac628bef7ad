package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.redis.script.Batch;
import dev.ratelimit.internal.redis.script.Invocation;
import dev.ratelimit.internal.redis.script.RedisKeys;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Breaker;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.time.ZoneOffset;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** One Redis server with its breaker. A background thread connects, probes and reconnects; requests never do. */
final class Shard implements Batcher.Listener, Service {

    private static final Duration PROBE_INTERVAL = Duration.ofMillis(250);
    private static final Bucket PROBE_BUCKET = new RateBucket(
            "",
            "probe",
            Bucket.Kind.TOKEN_BUCKET,
            new Limit(Limit.MAX_COUNT, Limit.MAX_COUNT, Limit.SECOND_MICROS, 0),
            0,
            ZoneOffset.UTC,
            null);

    /** Takes over calls that a cluster member sent elsewhere. */
    @FunctionalInterface
    interface Redirector {
        /** Returns false if the error is no redirection. */
        boolean redirect(List<PendingCommand> commands, String error);
    }

    private final Connector connector;
    private final RedisSettings settings;
    private final Redirector redirector;
    private final Breaker breaker;

    private final long timeoutNanos;
    private final Periodic keeper;
    private final CompletableFuture<@Nullable Void> firstAttempt = new CompletableFuture<>();
    private final AtomicReference<@Nullable Batcher> batcher = new AtomicReference<>();
    private volatile int probeSlot;
    private volatile long connectedNanos;
    private volatile boolean closed;
    private String probeTag = "probe";

    Shard(String name, Connector connector, RedisSettings settings, Redirector redirector, int probeSlot) {
        this.connector = connector;
        this.settings = settings;
        this.redirector = redirector;
        this.probeSlot = probeSlot;
        this.breaker = settings.breakers().apply(name);

        this.timeoutNanos = settings.timeout().toNanos();
        this.keeper = new Periodic("probe", this::keep);
    }

    @Override
    public void start() {
        keeper.every(PROBE_INTERVAL).nudge();
    }

    /** Completes once the first attempt to connect has ended, either way. */
    CompletableFuture<?> firstAttempt() {
        return firstAttempt;
    }

    boolean isDegraded() {
        return !breaker.isClosed();
    }

    /** Names a slot that this server owns. */
    void probeAt(int slot) {
        probeSlot = slot;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The call carries the outcome.
    void submit(PendingCommand command) {
        Batcher current = batcher.get();
        if (current != null && breaker.isClosed()) {
            current.submit(command);
        } else if (!firstAttempt.isDone()
                && breaker.isClosed()
                && firstAttempt.getNumberOfDependents() < Batcher.QUEUE_CAPACITY) {
            // A server that has just joined the cluster.
            firstAttempt.thenRun(() -> submit(command));
        } else {
            command.completeExceptionally(degraded());
        }
    }

    /** Runs a background script outside the batches. Its failure says nothing about the server. */
    CompletableFuture<byte[]> eval(Invocation invocation) {
        Batcher current = batcher.get();
        return current == null || !breaker.isClosed()
                ? CompletableFuture.failedFuture(degraded())
                : current.connection().eval(invocation, false);
    }

    void onAbandoned() {
        breaker.onTimeout();
        stopIfOpen();
    }

    @Override
    public void onReply(Batcher from, long roundTripNanos) {
        if (roundTripNanos <= timeoutNanos && from == batcher.get()) {
            breaker.onSuccess();
        }
        settings.latencyNanos().accept(roundTripNanos);
    }

    @Override
    public void onFailure(Batcher from, List<PendingCommand> commands, Throwable failure) {
        if (redirector.redirect(commands, Connection.rootMessage(failure))) {
            breaker.onSuccess();
            return;
        }
        if (from == batcher.get()) {
            breaker.trip(failure);
            stopIfOpen();
        }
        commands.forEach(command -> command.completeExceptionally(failure));
    }

    private void stopIfOpen() {
        Batcher current = batcher.get();
        if (current != null && !breaker.isClosed()) {
            current.stop();
            // A connection that fails as soon as it is made waits for the next probe, or this would spin.
            if (System.nanoTime() - connectedNanos > PROBE_INTERVAL.toNanos()) {
                keeper.nudge();
            }
        }
    }

    private void keep() {
        Batcher current = batcher.get();
        if (current == null || !breaker.isClosed() || current.isStopped()) {
            reconnect();
        } else if (connector.hasMoved()) {
            breaker.trip(new StoreUnavailableException("the master has changed", null));
            reconnect();
        } else {
            // So that health is known on an idle node too.
            PendingCommand probe = probe(Command.Op.ACQUIRE);
            probe.sendTo(this, false);
            Futures.get(probe, settings.timeout());
        }
    }

    /** Always a new connection: the old one may lead to a demoted server, or have lost a reply. */
    private void reconnect() {
        disconnect();
        Connection connection = null;
        try {
            connection = connector.connect();
            // The first two calls may load classes, and each loads a script. The last must be as quick as a request
            // needs.
            write(connection, Command.Op.TOUCH, settings.backgroundTimeout());
            write(connection, Command.Op.ACQUIRE, settings.backgroundTimeout());
            write(connection, Command.Op.ACQUIRE, settings.timeout());
            connectedNanos = System.nanoTime();
            batcher.set(new Batcher(connection, settings.applicationClock(), this));
            breaker.close();
        } catch (RuntimeException e) {
            if (!closed) {
                breaker.trip(e);
            }
            if (connection != null) {
                connection.close();
            }
        } finally {
            firstAttempt.complete(null);
        }
        if (closed) {
            disconnect();
        }
    }

    /** A probe must write: a replica, or a server out of memory, answers reads well. */
    private void write(Connection connection, Command.Op op, Duration timeout) {
        try {
            Futures.get(
                    connection.eval(
                            Batch.of(List.of(probe(op)), settings.applicationClock())
                                    .invocation(),
                            false),
                    timeout);
        } catch (StoreUnavailableException e) {
            if (!redirector.redirect(List.of(), Connection.rootMessage(e))) {
                throw e;
            }
        }
    }

    private PendingCommand probe(Command.Op op) {
        int slot = probeSlot;
        if (RedisKeys.slotOf(probeTag) != slot) {
            probeTag = RedisKeys.probeTag(slot);
        }
        return new PendingCommand(Command.on(op, probeTag, List.of(PROBE_BUCKET), 0), slot);
    }

    private void disconnect() {
        Batcher old = batcher.getAndSet(null);
        if (old != null) {
            old.stop();
            old.connection().close();
        }
    }

    /** For a server that has left the cluster: its callers are served elsewhere now. */
    void retire() {
        close();
        breaker.close();
    }

    @Override
    public void close() {
        closed = true;
        keeper.close();
        disconnect();
        firstAttempt.complete(null);
    }

    private static StoreUnavailableException degraded() {
        return new StoreUnavailableException("Redis is unavailable", null);
    }
}
