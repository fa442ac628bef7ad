package dev.ratelimit.internal.engine;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.DecisionListener;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Lets refused claims wait for room, on no thread. There is a line for each rule and caller, in order of arrival. Only
 * its head asks the store, when the last verdict says that room has come, so a long line costs no more than a short one.
 */
public final class WaitQueues {
    // A slot that another node frees sends no word. Nor does a refund there, or an operator's change.
    private static final long SLOT_POLL_MICROS = 50_000;
    private static final long MAX_PAUSE_MICROS = Limit.SECOND_MICROS;

    private record Key(String rule, String caller) {
        static Key of(Claim claim) {
            return new Key(claim.rule().id(), claim.asker());
        }
    }

    private static final class Line {
        private final Key key;
        private final NavigableSet<Waiter> waiters = new TreeSet<>(Comparator.comparingLong(waiter -> waiter.arrival));
        private volatile WaitEstimate forecast;
        private long units;
        private int asking;
        private boolean nudged;
        private @Nullable Future<?> timer;

        Line(Key key, WaitEstimate forecast) {
            this.key = key;
            this.forecast = forecast;
        }

        /** Later arrivals may have joined while this one was asking the store. */
        long unitsAheadOf(Waiter newcomer) {
            long ahead = units;
            for (Waiter later : waiters.tailSet(newcomer)) {
                ahead -= later.cost();
            }
            return Math.min(Claim.MAX_COST, ahead);
        }
    }

    private final class Waiter {
        private final long arrival = arrivals.incrementAndGet();
        private final long arrivedNanos = System.nanoTime();
        private final CompletableFuture<List<Verdict>> result = new CompletableFuture<>();
        private final List<Claim> claims;
        private final DecisionListener asker;
        private final Function<List<Claim>, CompletableFuture<List<Verdict>>> question;
        private @Nullable Line line;
        private int blockedAt;
        private @Nullable CompletableFuture<Boolean> place;
        private boolean asking;

        Waiter(
                List<Claim> claims,
                DecisionListener asker,
                Function<List<Claim>, CompletableFuture<List<Verdict>>> question) {
            this.claims = claims;
            this.asker = asker;
            this.question = question;
        }

        long cost() {
            return claims.get(blockedAt).cost();
        }

        long microsLeft(int claim) {
            return claims.get(claim).maxWaitMicros() - TimeUnit.NANOSECONDS.toMicros(System.nanoTime() - arrivedNanos);
        }

        /** A leaky bucket's delay comes after the line, so it may take only what the line has left of the wait. */
        List<Claim> claimsNow() {
            if (place == null) {
                return claims;
            }
            List<Claim> now = new ArrayList<>(claims);
            for (int i = 0; i < now.size(); i++) {
                Claim claim = now.get(i);
                if (claim.mayWait() && claim.rule().algorithm() == Algorithm.LEAKY_BUCKET) {
                    now.set(i, claim.with(claim.budget().delayingAtMost(Math.max(0, microsLeft(i))), claim.cost()));
                }
            }
            return now;
        }

        boolean hasLeft() {
            return place != null && place.isDone();
        }
    }

    private final WaitingRoom room;
    private final Timers timers;
    private final AtomicLong arrivals = new AtomicLong();
    // Changed only under this object's lock. Each line has a waiter, so the room bounds them.
    private final Map<Key, Line> lines = new ConcurrentHashMap<>();

    public WaitQueues(WaitingRoom room) {
        this.room = room;
        this.timers = room.timers();
    }

    /** Gives the verdicts that ended the wait. The question asks the store once, and a refusal leaves nothing charged. */
    CompletableFuture<List<Verdict>> await(
            List<Claim> claims,
            DecisionListener asker,
            Function<List<Claim>, CompletableFuture<List<Verdict>>> question) {
        Waiter waiter = new Waiter(claims, asker, question);
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            Line line = claim.maxWaitMicros() > 0 ? lines.get(Key.of(claim)) : null;
            if (line != null && !claim.neverFits()) {
                join(waiter, i, line.forecast, false);
                return waiter.result;
            }
        }
        ask(waiter);
        return waiter.result;
    }

    /** Something came back to the claim's buckets, so its line asks again now. */
    void nudge(Claim claim) {
        Line line = lines.isEmpty() ? null : lines.get(Key.of(claim));
        if (line != null) {
            synchronized (this) {
                line.nudged = true;
                schedule(line);
            }
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A store's future doesn't fail.
    private void ask(Waiter waiter) {
        waiter.question.apply(waiter.claimsNow()).thenAccept(verdicts -> answered(waiter, verdicts));
    }

    private void answered(Waiter waiter, List<Verdict> verdicts) {
        long now = System.nanoTime();
        int slowest = -1;
        long longestMicros = -1;
        boolean mayWait = true;
        for (int i = 0; i < verdicts.size(); i++) {
            if (verdicts.get(i).blocks()) {
                WaitEstimate own = new WaitEstimate(verdicts.get(i), now);
                long micros = own.isWorthWaiting()
                        ? own.microsUntil(waiter.claims.get(i).cost())
                        : Long.MAX_VALUE;
                mayWait &= micros < waiter.microsLeft(i);
                if (micros > longestMicros) {
                    longestMicros = micros;
                    slowest = i;
                }
            }
        }
        synchronized (this) {
            Line line = waiter.line;
            mayWait &= slowest >= 0 && !waiter.hasLeft();
            if (line != null) {
                Verdict own = verdicts.get(waiter.blockedAt);
                line.forecast = own.readings().isEmpty() || own.status() == Verdict.Status.NEVER_FITS
                        ? line.forecast
                        : new WaitEstimate(own, now);
                line.asking--;
                waiter.asking = false;
                if (mayWait && slowest == waiter.blockedAt) {
                    schedule(line);
                    return;
                }
                leave(waiter, line);
            }
        }
        if (mayWait) {
            join(waiter, slowest, new WaitEstimate(verdicts.get(slowest), now), true);
        } else {
            finish(waiter, verdicts);
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A place's future doesn't fail.
    private void join(Waiter waiter, int blockedAt, WaitEstimate forecast, boolean isNews) {
        Claim claim = waiter.claims.get(blockedAt);
        CompletableFuture<Boolean> taken = null;
        Verdict refusal = null;
        synchronized (this) {
            waiter.blockedAt = blockedAt;
            Line line = lines.getOrDefault(Key.of(claim), new Line(Key.of(claim), forecast));
            line.forecast = isNews ? forecast : line.forecast;
            long units = line.unitsAheadOf(waiter) + claim.cost();
            long earliestMicros = line.forecast.microsUntil(units);
            boolean inTime = earliestMicros < waiter.microsLeft(blockedAt);
            if (inTime && waiter.place == null) {
                taken = room.turn(claim, earliestMicros, waiter.microsLeft(blockedAt), waiter.asker);
                waiter.place = taken;
            }
            if (inTime && !waiter.hasLeft()) {
                lines.put(line.key, line);
                line.waiters.add(waiter);
                line.units += claim.cost();
                waiter.line = line;
                schedule(line);
            } else {
                refusal = line.forecast.refusalOf(units);
            }
        }
        if (refusal != null) {
            finish(waiter, refusedFor(waiter, refusal));
        } else if (taken != null) {
            taken.thenAccept(timeIsUp -> giveUp(waiter, timeIsUp));
        }
    }

    /** One that is asking just now takes that answer. */
    private void giveUp(Waiter waiter, boolean timeIsUp) {
        Verdict refusal;
        boolean wasNext;
        synchronized (this) {
            Line line = waiter.line;
            if (line == null || waiter.asking) {
                return;
            }
            wasNext = line.waiters.first().equals(waiter);
            refusal = line.forecast.refusalOf(Math.min(Claim.MAX_COST, line.units));
            leave(waiter, line);
        }
        if (timeIsUp && wasNext) {
            askOnceMore(waiter);
        } else {
            finish(waiter, refusedFor(waiter, refusal));
        }
    }

    private static List<Verdict> refusedFor(Waiter waiter, Verdict refusal) {
        return IntStream.range(0, waiter.claims.size())
                .mapToObj(i ->
                        i == waiter.blockedAt ? refusal : Verdict.unasked(waiter.claims.get(i), Verdict.Status.ALLOWED))
                .toList();
    }

    private void finish(Waiter waiter, List<Verdict> verdicts) {
        boolean gaveUp = waiter.hasLeft() && !requireNonNull(waiter.place).join();
        if (waiter.place != null) {
            waiter.place.complete(true);
        }
        // A ban was held back for as long as the caller might wait.
        if (!gaveUp
                && verdicts.stream()
                        .anyMatch(verdict -> verdict.blocks()
                                && verdict.claim().maxWaitMicros() > 0
                                && verdict.claim().budget().ban() != null
                                && verdict.ban() == null)) {
            askOnceMore(waiter);
        } else {
            waiter.result.complete(verdicts);
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A store's future doesn't fail.
    private static void askOnceMore(Waiter waiter) {
        waiter.question
                .apply(waiter.claimsNow().stream().map(Claim::impatient).toList())
                .thenAccept(waiter.result::complete);
    }

    private void leave(Waiter waiter, Line line) {
        line.waiters.remove(waiter);
        line.units -= waiter.cost();
        waiter.line = null;
        if (line.waiters.isEmpty()) {
            lines.remove(line.key, line);
        }
        schedule(line);
    }

    /** Always through the timer, or a store that answers at once would serve the whole line on one stack. */
    private void schedule(Line line) {
        if (line.timer != null) {
            line.timer.cancel(false);
        }
        if (line.asking > 0 || line.waiters.isEmpty() || timers.scheduler().isShutdown()) {
            return;
        }
        WaitEstimate forecast = line.forecast;
        long ageMicros = forecast.ageMicros();
        long pauseMicros = Math.max(
                forecast.microsUntil(line.waiters.first().cost()),
                forecast.lacksSlots() ? SLOT_POLL_MICROS - ageMicros : 0);
        long delayMicros = line.nudged ? 0 : Math.min(pauseMicros, MAX_PAUSE_MICROS - ageMicros);
        line.timer = timers.scheduler().schedule(() -> advance(line), delayMicros, TimeUnit.MICROSECONDS);
    }

    /** The head asks, and with it as many as the last verdict had room for. */
    private void advance(Line line) {
        List<Waiter> next = new ArrayList<>();
        synchronized (this) {
            if (line.asking > 0) {
                return;
            }
            long units = 0;
            for (Waiter waiter : line.waiters) {
                units += waiter.cost();
                if (!next.isEmpty() && !line.forecast.hadRoomFor(next.size() + 1, units)) {
                    break;
                }
                waiter.asking = true;
                next.add(waiter);
            }
            line.asking = next.size();
            line.nudged = false;
        }
        next.forEach(this::ask);
    }
}
