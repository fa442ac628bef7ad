package dev.ratelimit.internal.engine;

import static java.util.concurrent.CompletableFuture.completedFuture;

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
import org.jspecify.annotations.Nullable;

/** The one decision loop: asks the router, waits for a turn, counts, and undoes a decision that was granted in part. */
public record Engine(
        Router router,
        WaitingRoom waitingRoom,
        WaitQueues lines,
        SlotRenewer slots,
        RefusedCallers refused,
        EventDetector notices,
        @Nullable Observer observer) {
    /** Tells the asker a verdict for each claim, in order. If one blocks, none is left charged. Never blocks. */
    public void decide(List<Claim> claims, DecisionListener asker) {
        if (claims.size() == 1 && claims.get(0).isPlain()) {
            router.acquire(claims, asker, verdicts -> asker.decided(count(claims, verdicts, true)));
        } else {
            decideInSteps(claims, asker);
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The asker takes both outcomes.
    private void decideInSteps(List<Claim> claims, DecisionListener asker) {
        boolean mayWait = false;
        boolean lacksKey = false;
        for (Claim claim : claims) {
            mayWait |= claim.mayWait();
            lacksKey |= claim.missingKey() != null && claim.isEnforced();
            if (claim.budget().hasSlots() || claim.budget().marks() != null) {
                slots.wake();
            }
        }
        (mayWait && !lacksKey ? lines.await(claims, asker, asked -> ask(asked, asker)) : ask(claims, asker))
                .thenCompose(verdicts -> awaitDelay(verdicts, asker))
                .thenAccept(verdicts -> {
                    boolean allowed = !Verdict.anyBlocks(verdicts);
                    asker.decided(count(claims, allowed ? verdicts : waitingRoom.explain(verdicts), allowed));
                })
                .exceptionally(fault -> {
                    asker.failed(fault);
                    return null;
                });
    }

    /** Asks once. A refusal leaves nothing charged. */
    private CompletableFuture<List<Verdict>> ask(List<Claim> claims, DecisionListener asker) {
        CompletableFuture<List<Verdict>> answer = new CompletableFuture<>();
        router.acquire(claims, asker, answer::complete);
        return answer.thenCompose(verdicts -> {
            verdicts.forEach(slots::keep);
            return Verdict.anyBlocks(verdicts) ? refuse(verdicts, null, asker) : answer;
        });
    }

    /** Waits out a leaky bucket's delay. */
    private CompletableFuture<List<Verdict>> awaitDelay(List<Verdict> verdicts, DecisionListener asker) {
        Verdict slowest = null;
        for (Verdict verdict : verdicts) {
            if (verdict.delayMicros() > (slowest == null ? 0 : slowest.delayMicros())
                    && verdict.claim().isEnforced()) {
                slowest = verdict;
            }
        }
        if (slowest == null || Verdict.anyBlocks(verdicts)) {
            return completedFuture(verdicts);
        }
        Verdict delayed = slowest;
        CompletableFuture<Boolean> turn =
                waitingRoom.turn(delayed.claim(), delayed.delayMicros(), delayed.delayMicros(), asker);

        verdicts.forEach(verdict -> verdict.pause(turn));

        return turn.thenCompose(came -> came ? completedFuture(verdicts) : refuse(verdicts, delayed, asker));
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A request that is short of time doesn't wait for its refunds.
    private CompletableFuture<List<Verdict>> refuse(
            List<Verdict> verdicts, @Nullable Verdict turnedAway, DecisionListener asker) {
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
                    && asker.waitsForStore(router.stores().of(verdict.rule()).source());
        }
        return waits ? refunds.thenApply(done -> result) : completedFuture(result);
    }

    /** It nudges no line, or a waiter whose own rule has room and whose other rule has none would ask without end. */
    private CompletableFuture<?> undo(Verdict granted) {
        if (router.takeBack(granted)) {
            slots.forget(granted);
            return completedFuture(true);
        }
        long units = granted.claim().unitsTaken();
        CompletableFuture<?> freed = units == 0
                ? slots.release(granted)
                : CompletableFuture.allOf(router.amend(granted, Amendment.by(-units)), slots.release(granted));
        Verdict mark = granted.mark();
        return mark == null ? freed : CompletableFuture.allOf(freed, slots.release(mark));
    }

    /** With no place to wait in, the request is refused until it would not have had to wait. */
    private static Verdict untilItsTurn(Verdict verdict) {
        List<Reading> readings = verdict.refunded().readings().stream()
                .map(reading -> reading.delayMicros() == 0
                        ? reading
                        : reading.withWait(Reading.Fit.LATER, reading.delayMicros())
                                .withRemaining(0))
                .toList();
        return Verdict.of(verdict.claim(), readings, verdict.source(), false);
    }

    /** {@code grantsStand} is false if another verdict's refusal has undone them. */
    private List<Verdict> count(List<Claim> claims, List<Verdict> verdicts, boolean grantsStand) {
        for (int i = 0; i < verdicts.size(); i++) {
            Verdict verdict = verdicts.get(i);
            if (grantsStand || verdict.status() != Verdict.Status.ALLOWED) {
                verdict.claim().budget().counts().add(verdict);
                notices.read(verdict);
                if (observer != null) {
                    observer.decided(claims.get(i), verdict);
                }
            }
            if (verdict.status() == Verdict.Status.REFUSED || verdict.status() == Verdict.Status.NEVER_FITS) {
                refused.add(verdict.claim());
            }
        }
        return verdicts;
    }

    public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        if (observer != null && amendment.op() != Command.Op.CLEAR) {
            observer.amended(
                    granted.claim(), amendment.op() == Command.Op.CHARGE ? amendment.units() : -amendment.units());
        }
        return router.amend(granted, amendment).whenComplete((amended, failure) -> {
            if (amendment.op() == Command.Op.CHARGE) {
                notices.read(amended);
            } else {
                lines.nudge(granted.claim());
            }
        });
    }

    /** Frees the verdict's slots, if it still holds any. */
    public CompletableFuture<Verdict> release(Verdict granted) {
        return slots.release(granted).whenComplete((freed, failure) -> lines.nudge(granted.claim()));
    }

    /** Whether the claim's commands queue behind a batch that is on its way. */
    public boolean isBusy(Claim claim) {
        return router.stores().of(claim.rule()).backend().isBusy(claim.caller());
    }
}
