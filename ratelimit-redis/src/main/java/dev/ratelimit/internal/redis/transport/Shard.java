package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.redis.script.Batch;
import dev.ratelimit.internal.redis.script.Invocation;
import dev.ratelimit.internal.redis.script.RedisKeys;
import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.store.Breaker;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** One Redis server with its breaker. A background thread connects, probes and reconnects; requests never do. */
final class Shard implements Batcher.Listener, Service {

    private static final Duration TICK = Duration.ofMillis(125);
    // Metered services bill each command. The heartbeat and a closed socket tell of most faults much sooner.
    private static final long IDLE_PROBE_NANOS = TimeUnit.SECONDS.toNanos(8);

    /** Takes over calls that a cluster member sent elsewhere. */
    @FunctionalInterface
    interface Redirector {
        /** Returns false if the error is no redirection. */
        boolean redirect(List<PendingCommand> commands, String error);
    }

    private final Connector connector;
    private final RedisSettings settings;
    private final Sharding sharding;
    private final Redirector redirector;
    private final Redialer redialer = new Redialer(this::connect);
    private final Breaker breaker;

    private final long timeoutNanos;
    private final Periodic keeper;
    private final CompletableFuture<@Nullable Void> firstAttempt = new CompletableFuture<>();
    private final AtomicReference<@Nullable Batcher> batcher = new AtomicReference<>();
    private volatile int probeSlot;
    private volatile int shardCount = 1;
    private volatile long heardNanos;
    private volatile boolean doubted;
    private volatile boolean closed;
    private volatile String probeTag = "probe";

    Shard(
            String name,
            Connector connector,
            RedisSettings settings,
            Sharding sharding,
            Redirector redirector,
            int probeSlot) {
        this.connector = connector;
        this.settings = settings;
        this.sharding = sharding;
        this.redirector = redirector;
        this.probeSlot = probeSlot;
        this.breaker = settings.breakers().apply(name);

        this.timeoutNanos = settings.timeout().toNanos();
        this.keeper = new Periodic("probe", this::keep);
    }

    @Override
    public void start() {
        keeper.every(TICK).nudge();
    }

    /** Completes once the first attempt to connect has ended, either way. */
    CompletableFuture<?> firstAttempt() {
        return firstAttempt;
    }

    boolean isDegraded() {
        return !breaker.isClosed();
    }

    boolean isBusy() {
        Batcher current = batcher.get();
        return current != null && current.isBusy();
    }

    /** Spreads the idle probes, so that a cluster gets no more of them than one server. */
    void isOneOf(int shards) {
        shardCount = shards;
    }

    /** Has the server probed at the next tick. */
    void doubt() {
        doubted = true;
    }

    /** Names a slot that this server owns. */
    void probeAt(int slot) {
        probeSlot = slot;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The call carries the outcome.
    void queue(PendingCommand command) {
        Batcher current = batcher.get();
        if (current != null && breaker.isClosed()) {
            current.queue(command);
        } else if (!firstAttempt.isDone()
                && breaker.isClosed()
                && firstAttempt.getNumberOfDependents() < Batcher.QUEUE_CAPACITY) {
            // A server that has just joined the cluster.
            firstAttempt.thenRun(() -> {
                queue(command);
                send();
            });
        } else {
            command.completeExceptionally(degraded());
        }
    }

    void send() {
        Batcher current = batcher.get();
        if (current != null) {
            current.drain();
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
        doubted = true;
        breaker.onTimeout();
        stopIfOpen();
    }

    @Override
    public void complete(Runnable completions) {
        settings.completer().execute(completions);
    }

    @Override
    public void onReply(Batcher from, long roundTripNanos) {
        if (roundTripNanos <= timeoutNanos && from == batcher.get()) {
            heardNanos = System.nanoTime();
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
            keeper.nudge();
        }
    }

    private void keep() {
        Batcher current = settledBatcher();
        if (current != null && breaker.isClosed() && !current.isStopped()) {
            boolean moved = connector.hasMoved(current.connection());
            if (moved || !current.connection().isOpen()) {
                breaker.trip(new StoreUnavailableException(
                        moved ? "the master has changed" : "the connection was closed", null));
            } else {
                probeIfDue();
                return;
            }
        }
        // Always a new connection: the old one may lead to a demoted server, or have lost a reply.
        disconnect(current);
        if (batcher.get() == null) {
            redialer.tryIfDue(!firstAttempt.isDone() && breaker.isClosed());
        }
    }

    /** Not one that is half adopted, whose breaker is still open. */
    private synchronized @Nullable Batcher settledBatcher() {
        return batcher.get();
    }

    /** So that health is known on an idle node too. */
    private void probeIfDue() {
        if (doubted || System.nanoTime() - heardNanos > IDLE_PROBE_NANOS * shardCount) {
            doubted = false;
            PendingCommand probe = probe(Command.Op.ACQUIRE);
            probe.sendTo(this, false);
            settings.timeouts().limit(probe);
            probe.exceptionally(failure -> List.of()).join();
        }
    }

    private void connect() {
        Connection connection = null;
        try {
            connection = connector.connect();
            sharding.learnFrom(connection, settings);
            // These load classes and scripts, so that no request does. The last must be as quick as a request needs.
            call(connection, probeCall(Command.Op.TOUCH), false);
            call(connection, probeCall(Command.Op.ACQUIRE), false);
            for (Script script : Script.UNPROBED) {
                call(connection, Probes.loading(script, probeCall(Command.Op.ACQUIRE)), false);
            }
            call(connection, probeCall(Command.Op.ACQUIRE), true);
            connection = adopt(connection) ? null : connection;
        } catch (RuntimeException e) {
            failed(e);
        } finally {
            if (connection != null) {
                connection.close();
            }
            firstAttempt.complete(null);
        }
    }

    /** Returns false if another attempt has won. */
    private synchronized boolean adopt(Connection connection) {
        if (closed || batcher.get() != null) {
            return false;
        }
        heardNanos = System.nanoTime();
        doubted = false;
        batcher.set(new Batcher(connection, settings.applicationClock(), sharding, this));
        breaker.close();
        settings.onConnected().run();
        return true;
    }

    private synchronized void failed(RuntimeException failure) {
        if (!closed && batcher.get() == null) {
            breaker.trip(failure);
        }
    }

    private Invocation probeCall(Command.Op op) {
        return Batch.of(List.of(probe(op)), settings.applicationClock()).invocation();
    }

    private void call(Connection connection, Invocation invocation, boolean asARequest) {
        CompletableFuture<byte[]> reply = connection.eval(invocation, false);
        if (asARequest) {
            settings.timeouts().limit(reply);
        }
        try {
            Futures.get(reply, settings.backgroundTimeout().multipliedBy(asARequest ? 2 : 1));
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
        return Probes.of(op, probeTag);
    }

    private void disconnect(@Nullable Batcher old) {
        if (old != null && batcher.compareAndSet(old, null)) {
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
        synchronized (this) {
            closed = true;
        }
        keeper.close();
        redialer.close();
        disconnect(batcher.get());
        firstAttempt.complete(null);
    }

    private static StoreUnavailableException degraded() {
        return new StoreUnavailableException("Redis is unavailable", null);
    }
}
