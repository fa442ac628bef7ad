package dev.ratelimit.internal.engine;

import dev.ratelimit.internal.rule.Count;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Patience;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;

/** One rule's grant to one call. Refunds, {@code count}, {@code settle} and slots all end here, each once. */
public final class Ticket {

    private final Verdict verdict;
    private final Store store;
    private final Patience patience;
    private final AtomicLong chargedUnits;
    private final AtomicBoolean holdsSlots;
    private volatile boolean settled;
    private volatile boolean cancelled;

    Ticket(Verdict verdict, Store store, Patience patience) {
        this.verdict = verdict;
        this.store = store;
        this.patience = patience;
        this.chargedUnits = new AtomicLong(verdict.claim().cost());
        this.holdsSlots = new AtomicBoolean(verdict.claim().budget().hasSlots());
    }

    public Rule rule() {
        return verdict.claim().budget().rule();
    }

    Verdict verdict() {
        return verdict;
    }

    boolean holdsSlots() {
        return holdsSlots.get();
    }

    boolean isSettled() {
        return settled;
    }

    boolean isCancelled() {
        return cancelled;
    }

    /** Whether anything depends on how or when the work ends. */
    boolean awaitsOutcome() {
        return holdsSlots() || rule().count() != Count.ALL || rule().resetOnSuccess();
    }

    public void settle(long actualCost) {
        settled = true;
        if (!cancelled) {
            chargeOnly(Math.min(actualCost, Engine.MAX_COST));
        }
    }

    /** Gives back everything, because the request was refused after all. */
    void cancel() {
        cancelled = true;
        chargeOnly(0);
        releaseSlots();
    }

    void finish(boolean failed) {
        if (!cancelled && !failed && rule().resetOnSuccess()) {
            chargedUnits.set(0);
            store.amend(verdict, Amendment.CLEAR, patience);
        } else if (rule().count() == (failed ? Count.SUCCESSES : Count.FAILURES)) {
            chargeOnly(0);
        }
        releaseSlots();
    }

    void releaseSlots() {
        if (holdsSlots.get() && holdsSlots.compareAndSet(true, false)) {
            store.amend(verdict, Amendment.RELEASE_SLOTS, patience);
        }
    }

    void renewSlots() {
        store.amend(verdict, Amendment.RENEW_SLOTS, Patience.none());
    }

    private void chargeOnly(long units) {
        long delta = units - chargedUnits.getAndSet(units);
        if (delta != 0) {
            store.amend(verdict, Amendment.by(delta), patience);
        }
    }
}
