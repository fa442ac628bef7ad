package dev.ratelimit.internal.engine;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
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
    private final WaitingLines lines;
    private final Notices notices;

    /** {@code decideAlone} answers from what this node knows, without waiting for Redis. */
    public Engine(
            Store store,
            Function<List<Claim>, List<Verdict>> decideAlone,
            WaitingRoom waitingRoom,
            WaitingLines lines,
            SlotKeeper slots,
            RefusedCallers refused,
            Notices notices) {
        this.lines = lines;
        this.notices = notices;
        this.store = store;
        this.decideAlone = decideAlone;
        this.waitingRoom = waitingRoom;
        this.slots = slots;
        this.refused = refused;
    }

    /** Gives a verdict for each claim, in order. If one blocks, none is left charged. Never blocks. */
    public CompletableFuture<List<Verdict>> decide(List<Claim> claims, boolean mayAskRedis, Guest guest) {
        boolean mayWait = false;
        for (int i = 0; i < claims.size(); i++) {
            if (claims.get(i).missingKey() != null) {
                return decideWithMissingKey(claims, i, mayAskRedis, guest);
            }
            mayWait |= claims.get(i).maxWaitMicros() > 0;
        }
        if (mayWait) {
            return lines.await(
                            claims,
                            guest,
                            asked ->
                                    ask(asked, mayAskRedis, guest).thenCompose(verdicts -> hold(verdicts, mayAskRedis)))
                    .thenCompose(verdicts -> conclude(completedFuture(verdicts), mayAskRedis, guest));
        }
        CompletableFuture<List<Verdict>> answer = acquire(claims, mayAskRedis);
        return answer.isDone()
                ? holdAndConclude(answer, mayAskRedis, guest)
                : answer.thenCompose(verdicts -> {
                    noteOutage(verdicts, guest);
                    return holdAndConclude(answer, mayAskRedis, guest);
                });
    }

    /** A shadow rule's claim is only counted, and the others go on without it. */
    private CompletableFuture<List<Verdict>> decideWithMissingKey(
            List<Claim> claims, int at, boolean mayAskRedis, Guest guest) {
        Verdict keyless = Verdict.unasked(claims.get(at), Verdict.Status.MISSING_KEY);
        count(List.of(keyless), false);
        List<Claim> others = new ArrayList<>(claims);
        others.remove(at);
        CompletableFuture<List<Verdict>> rest = keyless.blocks() || others.isEmpty()
                ? completedFuture(others.stream()
                        .map(claim -> Verdict.unasked(claim, Verdict.Status.ALLOWED))
                        .toList())
                : decide(others, mayAskRedis, guest);
        return rest.thenApply(verdicts -> {
            List<Verdict> all = new ArrayList<>(verdicts);
            all.add(at, keyless);
            return all;
        });
    }

    private CompletableFuture<List<Verdict>> acquire(List<Claim> claims, boolean mayAskRedis) {
        return mayAskRedis ? store.acquire(claims) : completedFuture(decideAlone.apply(claims));
    }

    private CompletableFuture<List<Verdict>> ask(List<Claim> claims, boolean mayAskRedis, Guest guest) {
        CompletableFuture<List<Verdict>> answer = acquire(claims, mayAskRedis);
        return answer.isDone() ? answer : answer.whenComplete((verdicts, failure) -> noteOutage(verdicts, guest));
    }

    /** For verdicts that took time. These two sources answer at once, unless Redis was asked first and failed. */
    private static void noteOutage(List<Verdict> verdicts, Guest guest) {
        for (int i = 0; i < verdicts.size(); i++) {
            Verdict.Source source = verdicts.get(i).source();
            if (source == Verdict.Source.FALLBACK || source == Verdict.Source.REMEMBERED) {
                guest.waitedInVain();
            }
        }
    }

    /** Passes the store's own future on wherever the verdicts stand as they are. */
    private CompletableFuture<List<Verdict>> holdAndConclude(
            CompletableFuture<List<Verdict>> answer, boolean mayAskRedis, Guest guest) {
        List<Verdict> verdicts = answer.join();
        return keepSlots(verdicts)
                ? conclude(answer, mayAskRedis, guest)
                : refuse(verdicts, null, mayAskRedis)
                        .thenCompose(refused -> conclude(completedFuture(refused), mayAskRedis, guest));
    }

    private CompletableFuture<List<Verdict>> hold(List<Verdict> verdicts, boolean mayAskRedis) {
        return keepSlots(verdicts) ? completedFuture(verdicts) : refuse(verdicts, null, mayAskRedis);
    }

    /** Returns false if the verdicts were granted in part, and so must be undone. */
    private boolean keepSlots(List<Verdict> verdicts) {
        boolean allowed = true;
        boolean anyCharged = false;
        for (int i = 0; i < verdicts.size(); i++) {
            Verdict verdict = verdicts.get(i);
            allowed &= !verdict.blocks();
            anyCharged |= verdict.charged();
            if (verdict.holdsSlots()) {
                slots.keep(verdict);
            }
        }
        return allowed || !anyCharged;
    }

    /** Waits out a leaky bucket's delay, and counts. */
    private CompletableFuture<List<Verdict>> conclude(
            CompletableFuture<List<Verdict>> answer, boolean mayAskRedis, Guest guest) {
        List<Verdict> verdicts = answer.join();
        boolean allowed = true;
        Verdict slowest = null;
        for (int i = 0; i < verdicts.size(); i++) {
            Verdict verdict = verdicts.get(i);
            allowed &= !verdict.blocks();
            if (verdict.delayMicros() > (slowest == null ? 0 : slowest.delayMicros())
                    && verdict.claim().isEnforced()) {
                slowest = verdict;
            }
        }
        if (!allowed || slowest == null) {
            count(verdicts, allowed);
            return answer;
        }
        Verdict delayed = slowest;
        return waitingRoom
                .turn(delayed.claim().asker(), delayed.delayMicros(), guest)
                .thenCompose(came -> (came ? answer : refuse(verdicts, delayed, mayAskRedis))
                        .whenComplete((last, failure) -> count(last, came)));
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A request that is short of time doesn't wait for its refunds.
    private CompletableFuture<List<Verdict>> refuse(
            List<Verdict> verdicts, @Nullable Verdict turnedAway, boolean mayAskRedis) {
        List<Verdict> result = verdicts.stream()
                .map(verdict -> verdict.equals(turnedAway)
                        ? untilItsTurn(verdict)
                        : verdict.charged() ? verdict.refunded() : verdict)
                .toList();
        CompletableFuture<?> refunds = CompletableFuture.allOf(
                verdicts.stream().filter(Verdict::charged).map(this::undo).toArray(CompletableFuture<?>[]::new));
        boolean mayWait =
                mayAskRedis && verdicts.stream().noneMatch(verdict -> verdict.source() == Verdict.Source.FALLBACK);
        return mayWait ? refunds.thenApply(done -> result) : completedFuture(result);
    }

    /** It nudges no line, or a waiter whose own rule has room and whose other rule has none would ask without end. */
    private CompletableFuture<?> undo(Verdict granted) {
        long units = granted.claim().cost();
        return units == 0
                ? slots.release(granted)
                : CompletableFuture.allOf(store.amend(granted, Amendment.by(-units)), slots.release(granted));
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
                notices.read(verdict);
            }
            if (verdict.status() == Verdict.Status.REFUSED || verdict.status() == Verdict.Status.NEVER_FITS) {
                refused.add(verdict.claim());
            }
        }
    }

    public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        return store.amend(granted, amendment).whenComplete((amended, failure) -> {
            if (amendment.type() == Amendment.Type.DEBT) {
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
}
