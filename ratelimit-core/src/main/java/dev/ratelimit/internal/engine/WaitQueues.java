package dev.ratelimit.internal.engine;

import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.DecisionListener;
import dev.ratelimit.internal.store.LimitBucket;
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
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Lets refused claims wait for room, without holding a thread.
 *
 * <p>There is a queue for each rule and caller, in order of arrival. Each queue keeps a {@link WaitEstimate} from the
 * store's last verdict, and a timer for when that says room has come. Only then does the head of the queue ask the
 * store again, so a long queue costs the store no more than a short one. A refund on this node wakes the queue at once.
 * A new claim joins an existing queue without asking, so that it can't overtake, and is refused at once if its turn
 * can't come within its {@code max-wait}. Each waiter holds a place in the {@link WaitingRoom}, which bounds their
 * number and ends the wait on time.
 *
 * <p>This object's lock guards all queues and waiters. A change must never ask the store or complete a waiter's result
 * under that lock, since both run other code. A waiter that is asking the store must take that answer even if its time
 * runs out meanwhile, or a granted charge would be lost.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Neither a store's future nor a place's can fail.
public final class WaitQueues {
    // This node is not told when another node frees a slot or refunds, or when an operator changes a limit. So a queue
    // also asks again after these pauses.
    private static final long POLL_MICROS = 50_000;
    private static final long MAX_PAUSE_MICROS = Limit.SECOND_MICROS;

    private record Key(String rule, String caller) {
        static Key of(Claim claim) {
            return new Key(claim.rule().id(), claim.callerAndMember());
        }
    }

    private static final class WaitQueue {
        private final Key key;
        private final NavigableSet<Waiter> waiters = new TreeSet<>(Comparator.comparingLong(waiter -> waiter.arrival));
        private volatile WaitEstimate estimate;
        private long units;
        private int asking;
        private boolean woken;
        private @Nullable Future<?> timer;

        WaitQueue(Key key, WaitEstimate estimate) {
            this.key = key;
            this.estimate = estimate;
        }

        /** Later arrivals may have joined while this waiter was asking the store, and they are not ahead of it. */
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
        private final DecisionListener listener;
        private final Function<List<Claim>, CompletableFuture<List<Verdict>>> askStore;
        private @Nullable WaitQueue queue;
        private int blockedAt;
        private @Nullable CompletableFuture<Boolean> place;
        private boolean asking;

        Waiter(
                List<Claim> claims,
                DecisionListener listener,
                Function<List<Claim>, CompletableFuture<List<Verdict>>> askStore) {
            this.claims = claims;
            this.listener = listener;
            this.askStore = askStore;
        }

        long cost() {
            return claims.get(blockedAt).cost();
        }

        long microsLeft(int claim) {
            return claims.get(claim).maxWaitMicros() - TimeUnit.NANOSECONDS.toMicros(System.nanoTime() - arrivedNanos);
        }

        /** A leaky bucket's delay comes after the queue, so it may take only what the queue has left of the wait. */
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

        List<Claim> lastClaims() {
            return claimsNow().stream().map(Claim::impatient).toList();
        }

        boolean hasLeft() {
            return place != null && place.isDone();
        }
    }

    private final WaitingRoom room;
    private final Timers timers;
    private final AtomicLong arrivals = new AtomicLong();
    // The latest arrival when anything last came back. It may have come just after that waiter's refusal, and before
    // there was a queue to wake.
    private final AtomicLong lastWoken = new AtomicLong();
    // The map is read without the lock, and changed only under it. Each queue has a waiter, so the waiting room bounds
    // their number.
    private final Map<Key, WaitQueue> queues = new ConcurrentHashMap<>();

    public WaitQueues(WaitingRoom room) {
        this.room = room;
        this.timers = room.timers();
    }

    /**
     * Gives the verdicts that ended the wait. {@code askStore} asks the store once, and leaves nothing charged after a
     * refusal.
     */
    CompletableFuture<List<Verdict>> await(
            List<Claim> claims,
            DecisionListener listener,
            Function<List<Claim>, CompletableFuture<List<Verdict>>> askStore) {
        Waiter waiter = new Waiter(claims, listener, askStore);
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            WaitQueue queue = claim.maxWaitMicros() > 0 ? queues.get(Key.of(claim)) : null;
            if (queue != null && !claim.neverFits()) {
                join(waiter, i, queue.estimate, false);
                return waiter.result;
            }
        }
        ask(waiter);
        return waiter.result;
    }

    /** Units or a slot came back to the claim's buckets, so its queue asks again now. */
    void wake(Claim claim) {
        long latest = arrivals.get();
        if (lastWoken.get() < latest) {
            lastWoken.accumulateAndGet(latest, Math::max);
        }
        WaitQueue queue = queues.isEmpty() ? null : queues.get(Key.of(claim));
        if (queue != null) {
            synchronized (this) {
                queue.woken = true;
                schedule(queue);
            }
        }
    }

    private void ask(Waiter waiter) {
        waiter.askStore.apply(waiter.claimsNow()).thenAccept(verdicts -> answered(waiter, verdicts));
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
            WaitQueue queue = waiter.queue;
            mayWait &= slowest >= 0 && !waiter.hasLeft();
            if (queue != null) {
                Verdict own = verdicts.get(waiter.blockedAt);
                queue.estimate = own.readings().isEmpty() || own.status() == Verdict.Status.NEVER_FITS
                        ? queue.estimate
                        : new WaitEstimate(own, now);
                queue.asking--;
                waiter.asking = false;
                if (mayWait && slowest == waiter.blockedAt) {
                    schedule(queue);
                    return;
                }
                leave(waiter, queue);
            }
        }
        if (mayWait) {
            join(waiter, slowest, new WaitEstimate(verdicts.get(slowest), now), true);
        } else {
            finish(waiter, verdicts);
        }
    }

    private void join(Waiter waiter, int blockedAt, WaitEstimate estimate, boolean isFresh) {
        Claim claim = waiter.claims.get(blockedAt);
        CompletableFuture<Boolean> taken = null;
        Verdict refusal = null;
        synchronized (this) {
            waiter.blockedAt = blockedAt;
            WaitQueue queue = queues.getOrDefault(Key.of(claim), new WaitQueue(Key.of(claim), estimate));
            queue.estimate = isFresh ? estimate : queue.estimate;
            long units = queue.unitsAheadOf(waiter) + claim.cost();
            long earliestMicros = queue.estimate.microsUntil(units);
            boolean inTime = earliestMicros < waiter.microsLeft(blockedAt);
            if (inTime && waiter.place == null) {
                taken = room.turn(claim, earliestMicros, waiter.microsLeft(blockedAt), waiter.listener);
                waiter.place = taken;
            }
            if (inTime && !waiter.hasLeft()) {
                boolean isNew = queues.put(queue.key, queue) == null;
                queue.woken |= isNew && lastWoken.get() >= waiter.arrival;
                queue.waiters.add(waiter);
                queue.units += claim.cost();
                waiter.queue = queue;
                schedule(queue);
            } else {
                refusal = queue.estimate.refusalOf(units);
            }
        }
        if (refusal != null) {
            finish(waiter, refusedFor(waiter, refusal));
        } else if (taken != null) {
            taken.thenAccept(timeIsUp -> giveUp(waiter, timeIsUp));
        }
    }

    /**
     * Ends a wait whose time is up or whose place was lost. A waiter that is asking the store just now is left to take
     * that answer.
     */
    private void giveUp(Waiter waiter, boolean timeIsUp) {
        Verdict refusal;
        boolean wasNext;
        synchronized (this) {
            WaitQueue queue = waiter.queue;
            if (queue == null || waiter.asking) {
                return;
            }
            wasNext = queue.waiters.first().equals(waiter);
            refusal = queue.estimate.refusalOf(Math.min(Claim.MAX_COST, queue.units));
            leave(waiter, queue);
        }
        if (timeIsUp && wasNext) {
            waiter.askStore.apply(waiter.lastClaims()).thenAccept(waiter.result::complete);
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
        for (Verdict verdict : verdicts) {
            Claim claim = verdict.claim();
            if (!gaveUp
                    && verdict.blocks()
                    && claim.mayWait()
                    && claim.budget().ban() != null
                    && verdict.ban() == null) {
                startBan(waiter, claim, verdicts);
                return;
            }
        }
        waiter.result.complete(verdicts);
    }

    /**
     * While a claim might wait, its refusals started no ban, so it asks once more without a wait. Any room that it finds
     * belongs to those who still wait. So a claim that never fits goes with it, which keeps the store from granting it.
     */
    private static void startBan(Waiter waiter, Claim own, List<Verdict> refusal) {
        List<LimitBucket> closed = List.of(LimitBucket.closed(own.rule().name()));
        Budget noRoom = Budget.of(own.rule(), closed, null, false, own.budget().counts(), List.of());
        List<Claim> claims = new ArrayList<>(waiter.lastClaims());
        claims.add(new Claim(noRoom, own.caller(), 1, false));
        waiter.askStore.apply(claims).thenAccept(verdicts -> {
            List<Verdict> asked = verdicts.subList(0, refusal.size());
            waiter.result.complete(Verdict.anyBlocks(asked) ? asked : refusal);
        });
    }

    @GuardedBy("this")
    private void leave(Waiter waiter, WaitQueue queue) {
        queue.waiters.remove(waiter);
        queue.units -= waiter.cost();
        waiter.queue = null;
        if (queue.waiters.isEmpty()) {
            queues.remove(queue.key, queue);
        }
        schedule(queue);
    }

    /**
     * Sets the timer for the queue's next question. It goes through the timer even with no delay, since a store that
     * answers at once would otherwise serve the whole queue on one stack.
     */
    @GuardedBy("this")
    private void schedule(WaitQueue queue) {
        if (queue.timer != null) {
            queue.timer.cancel(false);
        }
        if (queue.asking > 0 || queue.waiters.isEmpty()) {
            return;
        }
        WaitEstimate estimate = queue.estimate;
        long ageMicros = estimate.ageMicros();
        long pauseMicros = Math.max(
                estimate.microsUntil(queue.waiters.first().cost()),
                estimate.lacksSlots() ? POLL_MICROS - ageMicros : 0);
        // A remembered refusal may be a second old already, and asking for it again costs the store nothing.
        long longestMicros = estimate.verdict().source() == Verdict.Source.REMEMBERED ? POLL_MICROS : MAX_PAUSE_MICROS;
        long delayMicros = queue.woken ? 0 : Math.min(pauseMicros, longestMicros - ageMicros);
        try {
            queue.timer = timers.scheduler().schedule(() -> advance(queue), delayMicros, TimeUnit.MICROSECONDS);
        } catch (RejectedExecutionException stopped) {
            // The waiting room has closed too, which ends every wait.
        }
    }

    /** Has the first waiter ask the store, and with it as many more as the last verdict had room for. */
    private void advance(WaitQueue queue) {
        List<Waiter> next = new ArrayList<>();
        synchronized (this) {
            if (queue.asking > 0) {
                return;
            }
            long units = 0;
            for (Waiter waiter : queue.waiters) {
                units += waiter.cost();
                if (!next.isEmpty() && !queue.estimate.hadRoomFor(next.size() + 1, units)) {
                    break;
                }
                waiter.asking = true;
                next.add(waiter);
            }
            queue.asking = next.size();
            queue.woken = false;
        }
        next.forEach(this::ask);
    }
}
