package dev.ratelimit.internal.engine;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.background.Timers;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/** Holds requests until their turn, on no thread. No caller may take more than half of the places. */
@SuppressWarnings("CollectionUndefinedEquality") // A turn equals only itself.
public final class WaitingRoom implements Service {

    private final int capacity;
    private final Timers timers;
    private final Set<CompletableFuture<Boolean>> turns = new HashSet<>();
    private final Map<String, Integer> placesByCaller = new HashMap<>();
    private boolean closed = true;

    public WaitingRoom(int capacity, Timers timers) {
        this.capacity = capacity;
        this.timers = timers;
    }

    @Override
    public synchronized void start() {
        closed = false;
    }

    /** Gives true when the time is over, and false if there was no place or the guest left. Completing it leaves. */
    @SuppressWarnings("FutureReturnValueIgnored") // Leaving can't fail.
    CompletableFuture<Boolean> turn(String caller, long delayMicros, Guest guest) {
        CompletableFuture<Boolean> turn = new CompletableFuture<>();
        Future<?> timer;
        synchronized (this) {
            if (closed
                    || turns.size() >= capacity
                    || placesByCaller.getOrDefault(caller, 0) >= Math.max(1, capacity / 2)) {
                return completedFuture(false);
            }
            turns.add(turn);
            placesByCaller.merge(caller, 1, Integer::sum);
            timer = timers.scheduler().schedule(() -> turn.complete(true), delayMicros, TimeUnit.MICROSECONDS);
        }
        turn.whenComplete((came, failure) -> {
            timer.cancel(false);
            leave(caller, turn);
        });
        guest.waitsFor(turn);
        return turn;
    }

    private synchronized void leave(String caller, CompletableFuture<Boolean> turn) {
        turns.remove(turn);
        placesByCaller.computeIfPresent(caller, (same, places) -> places == 1 ? null : places - 1);
    }

    @Override
    public void close() {
        List<CompletableFuture<Boolean>> waiting;
        synchronized (this) {
            closed = true;
            waiting = List.copyOf(turns);
        }
        waiting.forEach(turn -> turn.complete(false));
    }
}
