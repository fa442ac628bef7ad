package dev.ratelimit.internal.account;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Verdict;
import java.util.concurrent.CompletableFuture;
import java.util.function.ObjLongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The units that a request has paid under one rule for one caller. Several calls may share it. It is reserved while
 * none of them has begun, and is refunded if none ever does. Guarded by its account's lock.
 */
final class Charge {
    private enum State {
        /** A call holds it. When the last one leaves, it is KEPT or GONE. A stated cost makes it GONE. */
        HELD,
        /** It counts. A later call that shares it makes it HELD again. */
        KEPT,
        /** It was given back, cleared or replaced, and pays for nothing any more. */
        GONE
    }

    /** Units go back to the window or log entry that they were taken from, so each grant is kept apart. */
    private record Part(
            CompletableFuture<Verdict> grant,
            long units,
            @Nullable Part earlier) {}

    private final Verdict verdict;
    private @Nullable Part newest;
    private long units;
    private int holders = 1;
    private State state = State.HELD;
    private Ending ending = Ending.NEVER_BEGAN;

    /** Begins with one holder, and {@code units} of what the verdict granted. */
    Charge(Verdict verdict, long units) {
        this.verdict = verdict;
        push(completedFuture(verdict), units);
    }

    Verdict verdict() {
        return verdict;
    }

    long units() {
        return units;
    }

    boolean isHeld() {
        return state == State.HELD;
    }

    boolean stands() {
        return state != State.GONE;
    }

    Rule rule() {
        return verdict.rule();
    }

    /** Only while it stands. */
    void share() {
        holders++;
        state = State.HELD;
    }

    /** The last holder to leave applies {@code count}: the charge stays if any of them ended as the rule counts. */
    void leave(Outcome outcome, Outbox outbox) {
        ending = ending.and(outcome.under(rule()));
        if (--holders > 0 || state == State.GONE) {
            return;
        }
        if (rule().resetOnSuccess() && ending == Ending.SUCCEEDED) {
            take(units, (grant, taken) -> {});
            outbox.add(engine -> engine.amend(verdict, Amendment.CLEAR));
            state = State.GONE;
        } else if (ending.isCountedUnder(rule().count())) {
            if (verdict.claim().budget().reserves()) {
                resize(verdict.claim().cost(), outbox);
            }
            state = State.KEPT;
        } else {
            retire(outbox);
        }
    }

    /** Takes over the units of a charge that this one stands in for, as many as make up {@code cost}. */
    void absorb(Charge replaced, long cost) {
        replaced.take(Math.min(replaced.units, cost - units), this::push);
    }

    void retire(Outbox outbox) {
        resize(0, outbox);
        state = State.GONE;
    }

    void resize(long wanted, Outbox outbox) {
        long excess = wanted - units;
        if (state == State.GONE || excess == 0) {
            return;
        }
        if (excess < 0) {
            take(
                    -excess,
                    (grant, taken) -> outbox.add(engine -> grant.thenCompose(held ->
                            held.charged() ? engine.amend(held, Amendment.by(-taken)) : completedFuture(held))));
            return;
        }
        CompletableFuture<Verdict> debt = new CompletableFuture<>();
        push(debt, excess);
        outbox.add(engine ->
                engine.amend(verdict, Amendment.by(excess)).whenComplete((held, failure) -> debt.complete(held)));
    }

    private void push(CompletableFuture<Verdict> grant, long added) {
        newest = new Part(grant, added, newest);
        units += added;
    }

    private void take(long wanted, ObjLongConsumer<CompletableFuture<Verdict>> taker) {
        for (long left = wanted; left > 0; ) {
            Part part = requireNonNull(newest);
            long taken = Math.min(left, part.units());
            newest = taken == part.units()
                    ? part.earlier()
                    : new Part(part.grant(), part.units() - taken, part.earlier());
            units -= taken;
            left -= taken;
            if (taken > 0) {
                taker.accept(part.grant(), taken);
            }
        }
    }
}
