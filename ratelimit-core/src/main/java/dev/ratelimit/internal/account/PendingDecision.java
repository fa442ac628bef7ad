package dev.ratelimit.internal.account;

import static java.util.concurrent.CompletableFuture.completedFuture;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.Decision;
import dev.ratelimit.internal.engine.VerdictView;
import dev.ratelimit.internal.store.DecisionListener;
import dev.ratelimit.internal.store.Verdict;
import java.beans.Transient;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import org.jspecify.annotations.Nullable;

/** A decision that may not have come yet, and the ways to wait for it. It has one listener at most. */
public abstract class PendingDecision extends VerdictView implements DecisionListener {
    @SuppressWarnings("UnnecessaryLambda") // Its identity is the marker.
    private static final Runnable DECIDED = () -> {};

    private static final CompletableFuture<Boolean> NO_TURN = completedFuture(false);
    private static final AtomicReferenceFieldUpdater<PendingDecision, @Nullable Runnable> LISTENER =
            AtomicReferenceFieldUpdater.newUpdater(PendingDecision.class, Runnable.class, "listener");
    private static final int MAX_YIELDS = 4;
    // Beside threads that compute, each yield gives away a whole time slice.
    private static final long MAX_YIELD_NANOS = 1_000_000;

    final Account account;
    private volatile @Nullable Runnable listener;
    private @Nullable Throwable fault;

    @GuardedBy("this")
    private @Nullable CompletableFuture<Boolean> turn;
    // Only speed depends on it, so it needs no guard.
    private int yieldsLeft = MAX_YIELDS;

    PendingDecision(Account account) {

        this.account = account;
    }

    @SuppressWarnings("ReferenceEquality") // It is a marker.
    @Transient // A JSON library would write it as part of the decision.
    public final boolean isDecided() {
        return listener == DECIDED;
    }

    /** Runs the listener now, or on a thread that must not block. */
    public final void whenDecided(Runnable next) {
        if (!LISTENER.compareAndSet(this, null, next)) {
            next.run();
        }
    }

    final void announce() {
        Runnable next = LISTENER.getAndSet(this, DECIDED);
        if (next != null) {
            next.run();
        }
    }

    @Override
    public final void failed(Throwable cause) {
        fault = cause;
        announce();
    }

    /** The same answer, with no tie to its account or entrance. */
    public final Decision withoutHold() {
        return new VerdictView(verdicts());
    }

    /** Set if it ended without verdicts. */
    public final @Nullable Throwable fault() {
        return fault;
    }

    /**
     * Blocks until the decision has come. An interrupt ends the wait for a turn, but not the wait for the store's
     * answer. Otherwise a thread could get around the limit by setting its interrupt flag.
     */
    public final void await() {
        if (!isDecided()) {
            park();
        }
        if (fault != null) {
            throw new IllegalStateException("The rate limiter failed", fault);
        }
    }

    private void park() {
        CompletableFuture<Boolean> decided = new CompletableFuture<>();
        whenDecided(() -> decided.complete(true));
        if (!account.isRequest()) {
            yieldFor(decided);
        }
        try {
            decided.get();
        } catch (InterruptedException | ExecutionException interrupted) {
            stopWaiting();
            Thread.currentThread().interrupt();
            decided.join();
        }
    }

    /**
     * Yields a few times before parking, because parking and waking a thread costs more than a decision. When many
     * threads decide in a loop, the answer has often come by the time that each has run once. A request's thread
     * doesn't yield, since a web server loses more by it than it gains.
     */
    @SuppressWarnings("ThreadPriorityCheck") // Only speed depends on it.
    private void yieldFor(Future<?> answer) {
        long start = System.nanoTime();
        for (int i = 0; i < yieldsLeft && !answer.isDone() && System.nanoTime() - start < MAX_YIELD_NANOS; i++) {
            Thread.yield();
        }
    }

    @Override
    public boolean waitsForStore(Verdict.Source store) {
        return account.waitsForStore(store);
    }

    @Override
    public final void asks(Verdict.Source store) {
        // A PostgreSQL commit takes longer than the yields last, and they would only take processor time from it.
        yieldsLeft = store == Verdict.Source.POSTGRES ? 0 : yieldsLeft;
    }

    @Override
    public final void waitedInVain(Verdict.Source store) {
        account.waitedInVain(store);
    }

    @Override
    @SuppressWarnings("ReferenceEquality") // It is a marker.
    public final void waitsFor(CompletableFuture<Boolean> coming) {
        account.pause(coming);
        synchronized (this) {
            if (turn != NO_TURN) {
                turn = coming;
                return;
            }
        }
        coming.complete(false);
    }

    /** Takes a refusal rather than wait for a turn. */
    public final void stopWaiting() {
        CompletableFuture<Boolean> coming;
        synchronized (this) {
            coming = turn;
            turn = NO_TURN;
        }
        if (coming != null) {
            coming.complete(false);
        }
    }
}
