package dev.ratelimit.internal.batch;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.failedFuture;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.failure.Breaker;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * One server of a shared store, with its connection, batches, timeouts and circuit breaker. A store extends this class,
 * and says only how to connect and how to run a batch.
 *
 * <p>A request only queues its call in the current {@link Batcher}, or fails at once while the breaker is open. A
 * failed batch or two timeouts in a row open the breaker. A background thread then drops the connection and dials new
 * ones, and the first that answers a probe closes the breaker. The same thread probes an idle server. A connection that
 * was closed while idle is replaced without opening the breaker, and its unsent calls move to the new one.
 *
 * <p>A change must keep three things. A request never connects, blocks or serves as a trial call. A call that may have
 * run is never sent again. And a reply or a failure from a batcher that has been replaced must not be held for or
 * against the current connection.
 */
public abstract class Server<L extends Link> implements Service {
    private static final Duration START_UP_WAIT = Duration.ofSeconds(5);
    private static final Duration TICK = Duration.ofMillis(125);
    // Metered services bill each command. The heartbeat and a closed socket tell of most faults much sooner.
    private static final long IDLE_PROBE_NANOS = TimeUnit.SECONDS.toNanos(8);

    final ServerSettings settings;
    private final Breaker breaker;
    private final Reconnector reconnector = new Reconnector(this::dial);
    private final Periodic maintenance = new Periodic("probe", this::maintain);
    private final Runnable onTimeout = this::onTimeout;
    private final CompletableFuture<@Nullable Void> firstAttempt = new CompletableFuture<>();
    private final AtomicReference<@Nullable Batcher<L>> batcher = new AtomicReference<>();
    // Ends when a closed link has been replaced or given up.
    private volatile CompletableFuture<Boolean> replaced = new CompletableFuture<>();
    private volatile int serverCount = 1;
    private volatile long heardNanos;
    private volatile boolean needsProbe;
    private volatile boolean closed;
    private CompletableFuture<?> lastProbe = CompletableFuture.completedFuture(true);

    protected Server(String name, ServerSettings settings) {
        this.settings = settings;
        this.breaker = settings.breakers().apply(name);
    }

    /** Gives a link that has answered a probe, or throws. Called off the request path, so it may block. */
    protected abstract L connect();

    /** A caller whose buckets this server holds. */
    protected abstract String probeCaller();

    /** Takes over calls that have not run and belong elsewhere. Returns false if the failure is of another kind. */
    protected abstract boolean redirect(List<Call> calls, Throwable failure);

    /** A call that tests a server. It writes, since a replica or a server out of memory answers reads well. */
    public static Call probe(Command.Op op, String caller) {
        return new Call(Command.on(op, Caller.named(caller), List.of(LimitBucket.open("probe")), 0));
    }

    @Override
    public final void start() {
        maintenance.every(TICK).runSoon();
    }

    /** Waits a few seconds at most, so that the first request finds the store connected. */
    public static void awaitAtStartUp(CompletableFuture<?> firstAttempt) {
        firstAttempt
                .thenApply(attempted -> true)
                .completeOnTimeout(false, START_UP_WAIT.toMillis(), TimeUnit.MILLISECONDS)
                .join();
    }

    /** Completes once the first attempt to connect has ended, either way. */
    public final CompletableFuture<?> firstAttempt() {
        return firstAttempt;
    }

    public final boolean isDegraded() {
        return !breaker.isClosed();
    }

    public final boolean isBusy() {
        Batcher<L> current = batcher.get();
        return current != null && current.queued() > 0;
    }

    /** Spreads the idle probes, so that a cluster gets no more of them than one server. */
    public final void isOneOf(int servers) {
        serverCount = servers;
    }

    /** Has the server probed at the next tick. */
    public final void probeSoon() {
        needsProbe = true;
    }

    /** For background work, outside the batches. It fails while the server is unusable. */
    protected final CompletableFuture<L> link() {
        CompletableFuture<Boolean> next = replaced;
        Batcher<L> current = batcher.get();
        if (current == null || isDegraded()) {
            return failedFuture(new StoreUnavailableException("The server is unavailable", null));
        }
        if (!current.link().wasClosed()) {
            return completedFuture(current.link());
        }
        reconnect();
        return next.thenCompose(ended -> link());
    }

    /**
     * A link that was closed while idle, as servers and firewalls do, is no outage. Calls wait in its queue for a new
     * one.
     */
    final void reconnect() {
        maintenance.runSoon();
    }

    /** As {@link Backend#submit}. */
    public final void submit(Call call) {
        if (settings.grouping().isGathering() && !isDegraded()) {
            // The timeout starts afterwards, so that an event loop that stalls doesn't pass for a slow server.
            Runnable queueing = () -> {
                queue(call);
                settings.timeouts().limit(call);
            };
            settings.grouping().join(queueing, this::drain);
        } else {
            send(call);
            settings.timeouts().limit(call);
        }
    }

    /** For a call that is being timed already. */
    public final void send(Call call) {
        queue(call);
        drain();
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The call carries the outcome.
    private void queue(Call call) {
        // Read before the batcher, which the first attempt sets before it ends.
        boolean isStarting = !firstAttempt.isDone();
        Batcher<L> current = batcher.get();
        if (current != null && breaker.isClosed() && current.queued() < Batcher.QUEUE_CAPACITY) {
            call.taken(onTimeout);
            current.queue(call);
        } else if (isStarting && breaker.isClosed() && firstAttempt.getNumberOfDependents() < Batcher.QUEUE_CAPACITY) {
            // The server has just joined a cluster, so the call waits for its first connection.
            call.taken(onTimeout);
            firstAttempt.thenRun(() -> send(call));
        } else {
            call.fail("The server is unavailable, or its queue is full");
        }
    }

    private void drain() {
        Batcher<L> current = batcher.get();
        if (current != null) {
            current.drain();
        }
    }

    private void onTimeout() {
        needsProbe = true;
        breaker.onTimeout();
        stopIfOpen();
    }

    final void onReply(Batcher<L> from, long roundTripNanos) {
        if (roundTripNanos <= settings.timeout().toNanos() && from == batcher.get()) {
            heardNanos = System.nanoTime();
            breaker.onSuccess();
        }
        settings.latencyNanos().accept(roundTripNanos);
    }

    final void onFailure(Batcher<L> from, List<Call> calls, Throwable failure) {
        if (redirect(calls, failure)) {
            breaker.onSuccess();
            return;
        }
        if (from == batcher.get()) {
            breaker.trip(failure);
            stopIfOpen();
        }
        calls.forEach(call -> call.completeExceptionally(failure));
    }

    private void stopIfOpen() {
        Batcher<L> current = batcher.get();
        if (current != null && !breaker.isClosed()) {
            current.stop();
            maintenance.runSoon();
        }
    }

    private void maintain() {
        Batcher<L> current = settledBatcher();
        if (current != null && breaker.isClosed() && !current.isStopped()) {
            String fault = current.link().fault();
            if (fault == null) {
                if (current.link().wasClosed()) {
                    reconnector.tryIfDue(true);
                } else {
                    probeIfDue();
                }
                return;
            }
            breaker.trip(new StoreUnavailableException(fault, null));
        }
        // Recovery always takes a new connection, since the old one may lead to a demoted server or have lost a reply.
        disconnect(current);
        if (batcher.get() == null) {
            reconnector.tryIfDue(!firstAttempt.isDone() && breaker.isClosed());
        }
    }

    /**
     * Reads the batcher under the lock. Without it, {@link #adopt} might have set a new batcher and not yet closed the
     * breaker.
     */
    private synchronized @Nullable Batcher<L> settledBatcher() {
        return batcher.get();
    }

    /** Probes after a timeout or a long silence, so that health is known on an idle node too. */
    private void probeIfDue() {
        if (lastProbe.isDone() && (needsProbe || System.nanoTime() - heardNanos > IDLE_PROBE_NANOS * serverCount)) {
            needsProbe = false;
            Call probe = probe(Command.Op.ACQUIRE, probeCaller());
            lastProbe = probe;
            submit(probe);
        }
    }

    private void dial() {
        try {
            L link = connect();
            L spare = adopt(link);
            drain();
            if (spare != null) {
                spare.close();
            }
        } catch (RuntimeException e) {
            failed(e);
        } finally {
            firstAttempt.complete(null);
        }
    }

    /**
     * Puts a new link to use. Returns the link that must be closed: the one that it replaces, or the new one if another
     * attempt has won.
     */
    private synchronized @Nullable L adopt(L link) {
        Batcher<L> old = batcher.get();
        if (!needsLink(old)) {
            return link;
        }
        Batcher<L> fresh = new Batcher<>(link, this);
        if (old != null) {
            old.handOver(fresh::queue);
        }
        heardNanos = System.nanoTime();
        needsProbe = false;
        batcher.set(fresh);
        breaker.close();
        settings.onConnected().run();
        announceReplacement();
        return old == null ? null : old.link();
    }

    private boolean needsLink(@Nullable Batcher<L> current) {
        return !closed && (current == null || current.link().wasClosed());
    }

    private synchronized void announceReplacement() {
        CompletableFuture<Boolean> ended = replaced;
        replaced = new CompletableFuture<>();
        ended.complete(true);
    }

    private synchronized void failed(RuntimeException failure) {
        if (needsLink(batcher.get())) {
            breaker.trip(failure);
            stopIfOpen();
        }
    }

    private void disconnect(@Nullable Batcher<L> old) {
        if (old != null && withdraw(old)) {
            old.stop();
            announceReplacement();
            old.link().close();
        }
    }

    /** Under the lock, since a batcher that {@link #adopt} is replacing looks stopped, and its calls must not fail. */
    private synchronized boolean withdraw(Batcher<L> old) {
        return batcher.compareAndSet(old, null);
    }

    /** For a server that has left its cluster: its callers are served elsewhere now. */
    public final void retire() {
        close();
        breaker.close();
    }

    @Override
    public final void close() {
        synchronized (this) {
            closed = true;
        }
        maintenance.close();
        reconnector.close();
        disconnect(batcher.get());
        firstAttempt.complete(null);
    }
}
