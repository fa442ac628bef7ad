package dev.ratelimit.internal.engine;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.store.Asker;
import dev.ratelimit.internal.store.Verdict;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Holds requests until their turn, on no thread. No caller may take more than half of the places. */
@SuppressWarnings({"CollectionUndefinedEquality", "FutureReturnValueIgnored"
}) // A turn equals only itself, and can't fail.
public final class WaitingRoom implements Service {
    private final int capacity;
    private final Timers timers;
    // With the earliest time at which each can come.
    private final Map<CompletableFuture<Boolean>, Long> turns = new HashMap<>();
    private final Map<String, Integer> placesByCaller = new HashMap<>();
    private volatile @Nullable Long closesNanos;

    public WaitingRoom(int capacity, Timers timers) {
        this.capacity = capacity;
        this.timers = timers;
    }

    Timers timers() {
        return timers;
    }

    /** Gives true after {@code stayMicros}, and false if there was no place or the asker left. Completing it leaves. */
    CompletableFuture<Boolean> turn(String caller, long earliestMicros, long stayMicros, Asker asker) {
        CompletableFuture<Boolean> turn = new CompletableFuture<>();
        long earliestNanos = System.nanoTime() + TimeUnit.MICROSECONDS.toNanos(earliestMicros);
        Future<?> timer;
        synchronized (this) {
            if (isTooLate(earliestNanos)
                    || turns.size() >= capacity
                    || placesByCaller.getOrDefault(caller, 0) >= Math.max(1, capacity / 2)) {
                return completedFuture(false);
            }
            turns.put(turn, earliestNanos);
            placesByCaller.merge(caller, 1, Integer::sum);
            timer = timers.scheduler().schedule(() -> turn.complete(true), stayMicros, TimeUnit.MICROSECONDS);
        }
        turn.whenComplete((came, failure) -> {
            timer.cancel(false);
            leave(caller, turn);
        });
        asker.waitsFor(turn);
        return turn;
    }

    private boolean isTooLate(long nanos) {
        Long closes = closesNanos;
        return closes != null && nanos - closes >= 0;
    }

    private synchronized void leave(String caller, CompletableFuture<Boolean> turn) {
        turns.remove(turn);
        placesByCaller.computeIfPresent(caller, (same, places) -> places == 1 ? null : places - 1);
    }

    /** While the node stops, a claim that might have waited is told that it is the node that can't serve it. */
    List<Verdict> explain(List<Verdict> verdicts) {
        return closesNanos == null
                ? verdicts
                : verdicts.stream()
                        .map(verdict -> verdict.status() == Verdict.Status.REFUSED
                                        && verdict.ban() == null
                                        && (verdict.claim().mayWait() || verdict.delayMicros() > 0)
                                ? Verdict.unasked(verdict.claim(), Verdict.Status.UNAVAILABLE)
                                : verdict)
                        .toList();
    }

    /** Turns away at once those whose turn can't come in that time, and the rest when it is over. */
    public void closeWithin(Duration time) {
        List<CompletableFuture<Boolean>> hopeless;
        synchronized (this) {
            closesNanos = System.nanoTime() + time.toNanos();
            hopeless = turns.keySet().stream()
                    .filter(turn -> time.isZero() || isTooLate(requireNonNull(turns.get(turn))))
                    .toList();
        }
        hopeless.forEach(turn -> turn.complete(false));
        if (!time.isZero()) {
            timers.scheduler().schedule(this::close, time.toNanos(), TimeUnit.NANOSECONDS);
        }
    }

    @Override
    public void close() {
        closeWithin(Duration.ZERO);
    }
}
