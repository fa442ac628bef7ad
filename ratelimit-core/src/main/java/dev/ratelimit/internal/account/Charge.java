package dev.ratelimit.internal.account;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.rule.Count;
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
    /** Units go back to the window or log entry that they were taken from, so each grant is kept apart. */
    private record Part(
            CompletableFuture<Verdict> grant,
            long units,
            @Nullable Part earlier) {}

    private final Verdict verdict;
    private @Nullable Part newest;
    private long units;
    private int holders = 1;
    private boolean anySucceeded;
    private boolean anyFailed;
    private boolean gone;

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
        return holders > 0;
    }

    /** Whether it was given back or replaced, and so pays for nothing any more. */
    boolean isGone() {
        return gone;
    }

    /** Whether the way in which a call ends can change it. */
    boolean awaitsOutcome() {
        return rule().count() != Count.ALL || rule().resetOnSuccess();
    }

    Rule rule() {
        return verdict.claim().budget().rule();
    }

    void share() {
        holders++;
    }

    /** The last holder to leave applies {@code count}: the charge stays if any of them ended as the rule counts. */
    void leave(Outcome outcome, Outbox outbox) {
        Ending ending = outcome.under(rule());
        anySucceeded |= ending == Ending.SUCCEEDED || ending == Ending.PROVED_NOTHING || ending == Ending.CUT_SHORT;
        anyFailed |= ending == Ending.FAILED || ending == Ending.CUT_SHORT;
        if (--holders > 0 || gone) {
            return;
        }
        boolean counts = switch (rule().count()) {
            case ALL -> anySucceeded || anyFailed;
            case FAILURES -> anyFailed;
            case SUCCESSES -> anySucceeded;
        };
        if (rule().resetOnSuccess() && anySucceeded && !anyFailed && ending != Ending.PROVED_NOTHING) {
            take(units, (grant, taken) -> {});
            outbox.add(engine -> engine.amend(verdict, Amendment.CLEAR));
            gone = true;
        } else if (!counts) {
            resize(0, outbox);
            gone = true;
        }
    }

    /** Takes over the units of a charge that this one stands in for, as many as make up {@code cost}. */
    void absorb(Charge replaced, long cost) {
        replaced.take(Math.min(replaced.units, cost - units), this::push);
    }

    void retire(Outbox outbox) {
        resize(0, outbox);
        gone = true;
    }

    void resize(long wanted, Outbox outbox) {
        long excess = wanted - units;
        if (gone || excess == 0) {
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
