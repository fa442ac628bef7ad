package dev.ratelimit.internal.lease;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Verdict;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;

/** One caller's batches on this node, and the demand that sizes the next. */
final class Lease {

    /** Below this a batch saves too little to be worth its inexactness. */
    private static final long MIN_BATCH = 8;

    private final long lengthMicros;
    private final Queue<TokenBatch> batches = new ConcurrentLinkedQueue<>();
    private final AtomicBoolean refilling = new AtomicBoolean();
    // Demand is counted where the store is called anyway, which keeps counters off the fast path.
    @GuardedBy("this")
    private long windowStartMicros;

    @GuardedBy("this")
    private long demand;

    @GuardedBy("this")
    private long lastWindowDemand;

    @GuardedBy("this")
    private long sharedRemaining;

    Lease(long lengthMicros, long nowMicros) {
        this.lengthMicros = lengthMicros;
        this.windowStartMicros = nowMicros;
    }

    long lengthMicros() {
        return lengthMicros;
    }

    /** Oldest first; at most two. */
    Queue<TokenBatch> batches() {
        return batches;
    }

    AtomicBoolean refilling() {
        return refilling;
    }

    synchronized void noteSpent(long units, long nowMicros) {
        long age = nowMicros - windowStartMicros;
        if (age >= lengthMicros) {
            lastWindowDemand = age < 2 * lengthMicros ? demand : 0;
            demand = 0;
            windowStartMicros = nowMicros;
        }
        demand += units;
    }

    synchronized void noteRemaining(Verdict verdict) {
        long least = verdict.charged() ? Long.MAX_VALUE : 0;
        for (Reading reading : verdict.readings()) {
            least = Math.min(least, reading.remaining());
        }
        sharedRemaining = least;
    }

    /**
     * Half a lease's worth of demand, and at most half of this node's 1/N of what the store has left. Two batches
     * together so stay within 1/N, and they shrink to nothing as the budget runs out. Zero if a batch isn't worth it.
     */
    synchronized long nextBatchSize(int nodes, long cost) {
        long size = Math.min(Math.max(demand, lastWindowDemand) / 2, sharedRemaining / (2L * nodes));
        return size >= MIN_BATCH * Math.max(1, cost) ? size : 0;
    }
}
