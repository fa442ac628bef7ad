package dev.ratelimit.internal.engine;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The one decision loop: asks the store, waits for a turn, counts, and undoes a decision that was granted in part. */
public final class Engine {
    private final Store store;
    private final Function<List<Claim>, List<Verdict>> decideAlone;
    private final WaitingRoom waitingRoom;
    private final SlotKeeper slots;
    private final RefusedCallers refused;

    /** {@code decideAlone} answers from what this node knows, without waiting for Redis. */
    public Engine(
            Store store,
            Function<List<Claim>, List<Verdict>> decideAlone,
            WaitingRoom waitingRoom,
            SlotKeeper slots,
            RefusedCallers refused) {
        this.store = store;
        this.decideAlone = decideAlone;
        this.waitingRoom = waitingRoom;
        this.slots = slots;
        this.refused = refused;
    }

    /** Gives a verdict for each claim, in order. If one blocks, none is left charged. Never blocks. */
    public CompletableFuture<List<Verdict>> decide(List<Claim> claims, boolean mayAskRedis, WaitingRoom.Guest guest) {
        CompletableFuture<List<Verdict>> answer =
                mayAskRedis ? store.acquire(claims) : completedFuture(decideAlone.apply(claims));
        return answer.isDone()
                ? conclude(answer, mayAskRedis, guest)
                : answer.thenCompose(verdicts -> conclude(answer, mayAskRedis, guest));
    }

    /** Passes the store's own future on wherever the verdicts stand as they are. */
    private CompletableFuture<List<Verdict>> conclude(
            CompletableFuture<List<Verdict>> answer, boolean mayAskRedis, WaitingRoom.Guest guest) {
        List<Verdict> verdicts = answer.join();
        boolean allowed = true;
        boolean anyCharged = false;
        Verdict slowest = null;
        for (int i = 0; i < verdicts.size(); i++) {
            Verdict verdict = verdicts.get(i);
            allowed &= !verdict.blocks();
            anyCharged |= verdict.charged();
            if (verdict.holdsSlots()) {
                slots.keep(verdict);
            }
            if (verdict.delayMicros() > (slowest == null ? 0 : slowest.delayMicros())
                    && verdict.claim().isEnforced()) {
                slowest = verdict;
            }
        }
        if (allowed ? slowest == null : !anyCharged) {
            count(verdicts, allowed);
            return answer;
        }
        if (!allowed || slowest == null) {
            return refuse(verdicts, null, mayAskRedis);
        }
        Verdict delayed = slowest;
        return waitingRoom
                .turn(delayed.claim().caller(), delayed.delayMicros(), guest)
                .thenCompose(came -> {
                    if (!came) {
                        return refuse(verdicts, delayed, mayAskRedis);
                    }
                    count(verdicts, true);
                    return answer;
                });
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A request that is short of time doesn't wait for its refunds.
    private CompletableFuture<List<Verdict>> refuse(
            List<Verdict> verdicts, @Nullable Verdict turnedAway, boolean mayAskRedis) {
        List<Verdict> result = verdicts.stream()
                .map(verdict -> verdict.equals(turnedAway)
                        ? untilItsTurn(verdict)
                        : verdict.charged() ? verdict.refunded() : verdict)
                .toList();
        count(result, false);
        CompletableFuture<?> refunds = CompletableFuture.allOf(
                verdicts.stream().filter(Verdict::charged).map(this::undo).toArray(CompletableFuture<?>[]::new));
        boolean mayWait =
                mayAskRedis && verdicts.stream().noneMatch(verdict -> verdict.source() == Verdict.Source.FALLBACK);
        return mayWait ? refunds.thenApply(done -> result) : completedFuture(result);
    }

    private CompletableFuture<?> undo(Verdict granted) {
        long units = granted.claim().cost();
        return units == 0
                ? release(granted)
                : CompletableFuture.allOf(amend(granted, Amendment.by(-units)), release(granted));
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

    private void count(List<Verdict> verdicts, boolean allowed) {
        for (int i = 0; i < verdicts.size(); i++) {
            Verdict verdict = verdicts.get(i);
            if (allowed || verdict.status() != Verdict.Status.ALLOWED) {
                verdict.claim().budget().counts().add(verdict);
            }
            if (verdict.status() == Verdict.Status.REFUSED || verdict.status() == Verdict.Status.NEVER_FITS) {
                refused.add(verdict.claim());
            }
        }
    }

    public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        return store.amend(granted, amendment);
    }

    /** Frees the verdict's slots, if it still holds any. */
    public CompletableFuture<Verdict> release(Verdict granted) {
        return slots.release(granted);
    }
}
