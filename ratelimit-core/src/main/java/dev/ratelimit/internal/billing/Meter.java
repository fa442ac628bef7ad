package dev.ratelimit.internal.billing;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.failure.LocalFallback;
import java.lang.ref.WeakReference;
import java.time.ZoneId;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * What this node has under way for one customer: increments on the wire, reservations, and use that is in the journal. It exists only
 * while there is any. Its own monitor guards it.
 */
final class Meter {
    /**
     * Increments that follow one another with no pause. The counter keeps their sum, and the node keeps the sum of those that were
     * answered. Say that three of 1 were answered and a fourth timed out. The counter has 3 or 4, or will have 4 soon. The node's
     * correction says 3, takes off the difference, and shuts the fourth out if it is still to come.
     */
    static final class Run {
        private static final int MAX_SEGMENTS = 16;

        final Customer customer;
        final long writer;
        final long number;
        int onTheWire;
        /** What the counter has been told to reserve. */
        long reserved;

        long answeredAtMicros;
        /** An answer was lost, and its correction is in the journal. */
        boolean isBroken;

        private long fromSegment;
        // Nearly every run stays in one segment, which needs no map.
        private long segment;
        private long used;
        private @Nullable NavigableMap<Long, Long> otherSegments;

        Run(Customer customer, long writer, long number) {
            this.customer = customer;
            this.writer = writer;
            this.number = number;
        }

        void add(long inSegment, long units) {
            if (segment == 0 || segment == inSegment) {
                segment = inSegment;
                used += units;
                return;
            }
            otherSegments = otherSegments != null ? otherSegments : new TreeMap<>();
            otherSegments.merge(inSegment, units, Long::sum);
            if (otherSegments.size() > MAX_SEGMENTS) {
                fromSegment = otherSegments.pollFirstEntry().getKey() + 1;
            }
        }

        JournalEntry.Correction correction() {
            Map<Long, Long> answered = new TreeMap<>(otherSegments != null ? otherSegments : Map.of());
            answered.put(segment, used);
            return new JournalEntry.Correction(writer, number, fromSegment, answered);
        }
    }

    /** It knows its call only weakly, so that a decision which nobody closes doesn't hold a customer's quota for good. */
    static final class Reservation extends WeakReference<Hold> {
        final Customer customer;
        /** What is left of the estimate. */
        long units;

        Reservation(Hold hold) {
            super(hold);
            this.customer = hold.customer;
        }
    }

    final String tag;
    /** How many operations are using it. It is negative once it has been dropped. */
    @GuardedBy("this")
    int pins;

    @GuardedBy("this")
    @Nullable
    Run run;
    /** The sum of its holds' reservations, and of those that wait for their settlement to be booked. */
    @GuardedBy("this")
    long reserved;

    @GuardedBy("this")
    @Nullable
    Set<Reservation> reservations;

    @GuardedBy("this")
    long sentAtMicros;
    /** The last change of the record that this node has begun. The next waits for it. */
    @GuardedBy("this")
    @Nullable
    CompletableFuture<?> changing;

    @GuardedBy("this")
    int unbookedEntries;

    @GuardedBy("this")
    long unbookedUnits;
    /** Set from the first call that is served alone, since the table of last balances may drop it. */
    @GuardedBy("this")
    LastBalances.@Nullable Seen seen;
    /** What of the unbooked units belongs to earlier periods. */
    @GuardedBy("this")
    private long spentEarlier;

    Meter(String tag) {
        this.tag = tag;
    }

    @GuardedBy("this")
    boolean isIdle() {
        return pins == 0 && run == null && reserved == 0 && unbookedEntries == 0;
    }

    @GuardedBy("this")
    boolean hasReservations() {
        return reserved != 0 || (run != null && run.reserved != 0);
    }

    @GuardedBy("this")
    void saw(LastBalances.Seen latest) {
        if (seen != null && latest.revision() >= seen.revision()) {
            seen = latest;
            spentEarlier = 0;
        }
    }

    /** What the node would show as remaining after it had served the cost alone, or a negative number if that is above its part. */
    @GuardedBy("this")
    long remainingAlone(Terms terms, long cost, int nodes, long nowMicros, ZoneId zone) {
        LastBalances.Seen last = seen;
        long spent = unbookedUnits + reserved - (last == null ? 0 : last.ownReserved()) - spentEarlier;
        if (last == null || nowMicros >= last.periodEndMicros()) {
            // The other nodes may have spent as much credit as this one.
            long credit = last == null
                    ? 0
                    : last.creditLeft()
                            - Math.max(0, spent * nodes - Math.max(0, terms.allowance() - last.allowanceUsed()));
            spentEarlier = last == null ? 0 : unbookedUnits;
            spent = unbookedUnits + reserved - spentEarlier;
            last = new LastBalances.Seen(
                    last == null ? null : last.terms(),
                    last == null ? 0 : last.revision(),
                    terms.periodAt(nowMicros, zone).endMicros(),
                    0,
                    0,
                    Math.max(0, credit),
                    last == null ? 0 : last.creditUntilMicros(),
                    0);
        }
        // A worker's call that follows knows no better.
        seen = last.under(terms);
        long quota = Math.max(0, terms.allowance() - last.allowanceUsed())
                + (nowMicros < last.creditUntilMicros() ? last.creditLeft() : 0);
        long room = quota + Math.max(0, terms.overageCap() - last.overage());
        return spent + Math.max(1, cost) > LocalFallback.part(room, nodes)
                ? -1
                : Math.max(0, LocalFallback.part(quota, nodes) - spent - cost);
    }
}
