package dev.ratelimit.internal.engine;

import static java.util.concurrent.CompletableFuture.completedFuture;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.DecisionListener;
import dev.ratelimit.internal.store.Verdict;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Holds requests until their turn, on no thread. No caller of a rule may take more than half of the places.
 *
 * <p>When all places are taken, whoever holds the most gives one up: the rule with the most waiters, and within it the
 * address or caller with the most. So one rule can use every place while no other wants any, and yet can keep none from
 * another.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A turn can't fail.
public final class WaitingRoom implements Service {
    // Bounds the work for one arrival. In a larger room, a random sample shows who holds the most.
    private static final int MAX_COMPARED = 256;
    private static final Comparator<Place> FIRST_TO_GO = Comparator.<Place>comparingInt(place -> place.rule.places)
            .thenComparingInt(place -> Math.max(place.address.places, place.caller.places))
            .thenComparingInt(place -> place.caller.places)
            .thenComparingLong(place -> place.arrival);

    /** A rule, or one of its callers or addresses. */
    private record Name(
            String rule, @Nullable String caller, @Nullable String address) {}

    private static final class Holder {
        private final Name name;
        private int places;

        Holder(Name name) {
            this.name = name;
        }
    }

    private final class Place {
        private final CompletableFuture<Boolean> turn = new CompletableFuture<>();
        private final long arrival = arrivals++;
        private final long earliestNanos;
        private final Holder rule;
        private final Holder caller;
        private final Holder address;
        // Where it is in the list of places, or -1 once it has left.
        private int index = places.size();

        Place(Claim claim, long earliestNanos) {
            String id = claim.rule().id();
            this.earliestNanos = earliestNanos;
            this.rule = countFor(new Name(id, null, null));
            this.caller = countFor(new Name(id, claim.callerAndMember(), null));
            // Outside a request, each caller stands for an address of their own.
            this.address = countFor(
                    claim.address() == null
                            ? new Name(id, claim.callerAndMember(), "")
                            : new Name(id, null, claim.address()));
        }
    }

    private final int capacity;
    private final Timers timers;

    @GuardedBy("this")
    private final List<Place> places = new ArrayList<>();

    @GuardedBy("this")
    private final Map<Name, Holder> holders = new HashMap<>();

    @GuardedBy("this")
    private long arrivals;

    private volatile @Nullable Long closesNanos;

    public WaitingRoom(int capacity, Timers timers) {
        this.capacity = capacity;
        this.timers = timers;
    }

    Timers timers() {
        return timers;
    }

    /**
     * Takes a place. The future gives true after {@code stayMicros}. It gives false if the claim got no place, lost it,
     * or its listener stopped waiting. Completing the future frees the place.
     */
    CompletableFuture<Boolean> turn(Claim claim, long earliestMicros, long stayMicros, DecisionListener listener) {
        long earliestNanos = System.nanoTime() + TimeUnit.MICROSECONDS.toNanos(earliestMicros);
        Place place;
        Future<?> timer;
        synchronized (this) {
            place = new Place(claim, earliestNanos);
            places.add(place);
            if (isTooLate(earliestNanos) || place.caller.places > Math.max(1, capacity / 2) || !makeRoomFor(place)) {
                leave(place);
                return completedFuture(false);
            }
            timer = timers.scheduler().schedule(() -> place.turn.complete(true), stayMicros, TimeUnit.MICROSECONDS);
        }
        place.turn.whenComplete((came, failure) -> {
            timer.cancel(false);
            leave(place);
        });
        listener.waitsFor(place.turn);
        return place.turn;
    }

    /** Returns false if it is the newcomer who must go. */
    @GuardedBy("this")
    private boolean makeRoomFor(Place newcomer) {
        if (places.size() <= capacity) {
            return true;
        }
        Place loser = newcomer;
        for (int i = 0; i < Math.min(capacity, MAX_COMPARED); i++) {
            Place other = places.get(
                    capacity <= MAX_COMPARED ? i : ThreadLocalRandom.current().nextInt(capacity));
            loser = FIRST_TO_GO.compare(other, loser) > 0 ? other : loser;
        }
        if (loser.equals(newcomer)) {
            return false;
        }
        leave(loser);
        CompletableFuture<Boolean> lost = loser.turn;
        // Completing the future continues the loser's request, which must not happen under the newcomer's locks.
        timers.scheduler().execute(() -> lost.complete(false));
        return true;
    }

    @GuardedBy("this")
    private Holder countFor(Name name) {
        Holder holder = holders.computeIfAbsent(name, Holder::new);
        holder.places++;
        return holder;
    }

    /** False once a stop has used up the time that it gives to those who wait. */
    public boolean isOpen() {
        return !isTooLate(System.nanoTime());
    }

    private boolean isTooLate(long nanos) {
        Long closes = closesNanos;
        return closes != null && nanos - closes >= 0;
    }

    private synchronized void leave(Place place) {
        if (place.index < 0) {
            return;
        }
        Place last = places.get(places.size() - 1);
        last.index = place.index;
        places.set(place.index, last);
        places.remove(places.size() - 1);
        place.index = -1;
        for (Holder holder : List.of(place.rule, place.caller, place.address)) {
            if (--holder.places == 0) {
                holders.remove(holder.name);
            }
        }
    }

    /**
     * While the node stops, a claim that could otherwise have waited is reported as unavailable, since its caller is
     * not to blame.
     */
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

    /** Refuses at once the waiters whose turn can't come within the time, and the rest when the time is over. */
    public void closeWithin(Duration time) {
        List<CompletableFuture<Boolean>> hopeless;
        synchronized (this) {
            closesNanos = System.nanoTime() + time.toNanos();
            hopeless = places.stream()
                    .filter(place -> time.isZero() || isTooLate(place.earliestNanos))
                    .map(place -> place.turn)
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
