package dev.ratelimit.internal.shared;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.store.Booking;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What a node has sent to one wallet in one period, and what it has really served. It lasts while a booking is on its way, or the two
 * may differ. Guarded by its place in the {@link Bookkeeper}'s map.
 */
final class Tallying {

    /** One run of bookings. The wallet keeps a sum for each of two lanes, so that one run can be settled while the next goes on. */
    static final class Run {
        final int lane;
        final long number;
        int onTheirWay;
        long answeredUnits;
        long servedUnits;
        /** An answer was lost, so the wallet may have booked more than was answered, or may yet. */
        boolean isInDoubt;

        Run(int lane, long number) {
            this.lane = lane;
            this.number = number;
        }

        boolean needsSettling() {
            return isInDoubt || servedUnits != answeredUnits;
        }
    }

    /** Of the first booking, which says whose wallet and what period it is. */
    final Booking booking;

    /** Whether its key is in the queue of those that need settling, or has just been taken from there. */
    boolean isQueued;

    private final long writer;

    private @Nullable Run open;
    private @Nullable Run closed;

    /** {@code writer} is even, and the same each time that this node comes to this wallet and period. */
    Tallying(Booking booking, long writer) {
        this.booking = booking;
        this.writer = writer;
    }

    Run open(AtomicLong lastNumber) {
        if (open == null) {
            open = new Run(closed == null ? 0 : 1 - closed.lane, lastNumber.addAndGet(2));
        }
        return open;
    }

    Booking.Tally tallyOf(Run run) {
        return new Booking.Tally(writer + run.lane, run.number, run.answeredUnits);
    }

    Run runOf(Booking.Tally tally) {
        return requireNonNull(open != null && open.number == tally.number() ? open : closed);
    }

    /** The run to settle now, if there is one and none of its bookings is on its way. It takes no more. */
    @Nullable
    Run due() {
        if (closed == null && open != null && open.needsSettling()) {
            closed = open;
            open = null;
        }
        return closed != null && closed.onTheirWay == 0 ? closed : null;
    }

    void settled() {
        closed = null;
    }

    boolean needsSettling() {
        return closed != null || (open != null && open.needsSettling());
    }

    boolean isOver() {
        return !isQueued && !needsSettling() && (open == null || open.onTheirWay == 0);
    }

    long unansweredUnits() {
        return Stream.of(open, closed)
                .filter(Objects::nonNull)
                .mapToLong(run -> run.servedUnits - run.answeredUnits)
                .sum();
    }
}
