package dev.ratelimit.internal.engine;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.DecisionListener;
import dev.ratelimit.internal.store.Observer;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Takes the claims of one call to a final decision. Every entrance comes through here, by way of its account.
 *
 * <p>The claims go through these steps. Most calls need only the first and the last, and in memory those run at once.
 *
 * <ol>
 * <li>The router gets a verdict for each claim. If one refuses, what the others took is given back.
 * <li>If the refused claim may wait, it joins {@link WaitQueues}, which asks again when room is due.
 * <li>If a leaky bucket has given the call a delay, the call spends it in the {@link WaitingRoom}.
 * <li>The final verdicts are counted for metrics, events and insight, and go to the listener.
 * </ol>
 *
 * <p>A change must keep three things. Nothing here blocks, since it runs on event loops and on the thread that reads
 * the store. A refused call leaves nothing charged. And the listener hears exactly once, also if the limiter itself
 * fails.
 */
public record Engine(
        Router router,
        WaitingRoom waitingRoom,
        WaitQueues queues,
        SlotRenewer slots,
        RefusedCallers refused,
        EventDetector events,
        @Nullable Observer observer) {
    /** Tells the listener a verdict for each claim, in order. If one blocks, none is left charged. Never blocks. */
    public void decide(List<Claim> claims, DecisionListener listener) {
        boolean mayWait = false;
        boolean lacksKey = false;
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            mayWait |= claim.mayWait();
            lacksKey |= claim.isEnforced() && claim.missingKey() != null;
            if (claim.budget().hasSlots() || claim.budget().inFlight() != null) {
                slots.wake();
            }
        }
        if (mayWait && !lacksKey) {
            CompletableFuture<List<Verdict>> last = queues.await(claims, listener, asked -> ask(asked, listener));
            after(last, listener, verdicts -> conclude(claims, verdicts, listener));
        } else {
            router.acquire(claims, listener, verdicts -> conclude(claims, slots.keep(verdicts), listener));
        }
    }

    /** Asks once for a wait queue. A refusal leaves nothing charged, so the claims can be asked again. */
    private CompletableFuture<List<Verdict>> ask(List<Claim> claims, DecisionListener listener) {
        CompletableFuture<List<Verdict>> answer = new CompletableFuture<>();
        router.acquire(claims, listener, answer::complete);
        return answer.thenCompose(
                verdicts -> Verdict.anyBlocks(slots.keep(verdicts)) ? refuse(verdicts, null, listener) : answer);
    }

    /** Takes the stores' last word, and does what must come before the listener hears it. */
    private void conclude(List<Claim> claims, List<Verdict> verdicts, DecisionListener listener) {
        boolean isAnyCharged = false;
        boolean blocks = false;
        Verdict slowest = null;
        for (int i = 0; i < verdicts.size(); i++) {
            Verdict verdict = verdicts.get(i);
            isAnyCharged |= verdict.charged();
            blocks |= verdict.blocks();
            if (verdict.rule().algorithm() == Algorithm.LEAKY_BUCKET
                    && verdict.delayMicros() > (slowest == null ? 0 : slowest.delayMicros())
                    && verdict.claim().isEnforced()) {
                slowest = verdict;
            }
        }
        if (blocks && isAnyCharged) {
            after(refuse(verdicts, null, listener), listener, refusal -> announce(claims, refusal, false, listener));
        } else if (!blocks && slowest != null) {
            after(
                    awaitTurn(slowest, verdicts, listener),
                    listener,
                    last -> announce(claims, last, !Verdict.anyBlocks(last), listener));
        } else {
            announce(claims, verdicts, !blocks, listener);
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The listener takes both outcomes.
    private static void after(
            CompletableFuture<List<Verdict>> coming, DecisionListener listener, Consumer<List<Verdict>> next) {
        coming.thenAccept(next).exceptionally(fault -> {
            listener.failed(fault);
            return null;
        });
    }

    /** Waits out a leaky bucket's delay. */
    private CompletableFuture<List<Verdict>> awaitTurn(
            Verdict delayed, List<Verdict> verdicts, DecisionListener listener) {
        CompletableFuture<Boolean> turn =
                waitingRoom.turn(delayed.claim(), delayed.delayMicros(), delayed.delayMicros(), listener);
        verdicts.forEach(verdict -> verdict.pause(turn));
        return turn.thenCompose(came -> came ? completedFuture(verdicts) : refuse(verdicts, delayed, listener));
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A request that is short of time doesn't wait for its refunds.
    private CompletableFuture<List<Verdict>> refuse(
            List<Verdict> verdicts, @Nullable Verdict turnedAway, DecisionListener listener) {
        List<Verdict> result = new ArrayList<>(verdicts.size());
        CompletableFuture<?> refunds = completedFuture(true);
        boolean waits = true;
        for (Verdict verdict : verdicts) {
            result.add(
                    verdict.equals(turnedAway)
                            ? untilItsTurn(verdict)
                            : verdict.charged() ? verdict.refunded() : verdict);
            refunds = verdict.charged() ? CompletableFuture.allOf(refunds, undo(verdict)) : refunds;
            waits &= verdict.source() != Verdict.Source.FALLBACK
                    && listener.waitsForStore(router.stores().of(verdict.rule()).source());
        }
        return waits ? refunds.thenApply(done -> result) : completedFuture(result);
    }

    /**
     * Gives back what a verdict took, because another claim of the same call was refused.
     *
     * <p>Unlike {@link #amend}, this wakes no wait queue. A waiting call may have room under one rule and none under
     * another. If its own refund woke its queue, it would ask, be refused and refund again without end.
     */
    private CompletableFuture<?> undo(Verdict granted) {
        if (router.takeBack(granted)) {
            slots.forget(granted);
            return completedFuture(true);
        }
        long units = granted.claim().unitsTaken();
        CompletableFuture<?> freed = units == 0
                ? slots.release(granted)
                : CompletableFuture.allOf(router.amend(granted, Amendment.by(-units)), slots.release(granted));
        Verdict inFlight = granted.inFlightSlot();
        return inFlight == null ? freed : CompletableFuture.allOf(freed, slots.release(inFlight));
    }

    /**
     * Turns a leaky bucket's grant into a refusal, for a request that got no waiting place. Its retry time is the delay
     * that it would have had.
     */
    private static Verdict untilItsTurn(Verdict verdict) {
        List<Reading> readings = verdict.refunded().readings().stream()
                .map(reading -> reading.delayMicros() == 0
                        ? reading
                        : reading.withWait(Reading.Fit.LATER, reading.delayMicros())
                                .withRemaining(0))
                .toList();
        return Verdict.of(verdict.claim(), readings, verdict.source(), false);
    }

    private void announce(List<Claim> claims, List<Verdict> decided, boolean isAllowed, DecisionListener listener) {
        List<Verdict> verdicts = isAllowed ? decided : waitingRoom.explain(decided);
        boolean isBlocked = false;
        for (int i = 0; i < verdicts.size(); i++) {
            Verdict verdict = verdicts.get(i);
            // A grant that another rule's refusal has undone is not counted.
            if (isAllowed || verdict.status() != Verdict.Status.ALLOWED) {
                verdict.claim().budget().counts().add(verdict);
                events.read(verdict);
                if (!isAllowed && claims.get(i).isOperatorBlock()) {
                    isBlocked = true;
                } else if (observer != null) {
                    observer.decided(claims.get(i), verdict);
                }
            }
            if (verdict.status() == Verdict.Status.REFUSED || verdict.status() == Verdict.Status.NEVER_FITS) {
                refused.add(verdict.claim());
            }
        }
        if (isBlocked && observer != null) {
            observer.blocked(claims.stream().filter(Claim::isOperatorBlock).toList());
        }
        listener.decided(verdicts);
    }

    public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        if (observer != null && amendment.op() != Command.Op.CLEAR) {
            observer.amended(
                    granted.claim(), amendment.op() == Command.Op.CHARGE ? amendment.units() : -amendment.units());
        }
        return router.amend(granted, amendment).whenComplete((amended, failure) -> {
            if (amendment.op() == Command.Op.CHARGE) {
                events.read(amended);
            } else {
                queues.wake(granted.claim());
            }
        });
    }

    /** Frees the verdict's slots, if it still holds any. */
    public CompletableFuture<Verdict> release(Verdict granted) {
        return slots.release(granted).whenComplete((freed, failure) -> queues.wake(granted.claim()));
    }

    /** Whether a command for this claim would queue behind a batch that is on its way to the store. */
    public boolean isBusy(Claim claim) {
        return router.stores().of(claim.rule()).backend().isBusy(claim.caller());
    }
}
