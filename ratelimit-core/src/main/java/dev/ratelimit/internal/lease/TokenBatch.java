package dev.ratelimit.internal.lease;

import dev.ratelimit.internal.store.Verdict;
import java.util.concurrent.atomic.AtomicLong;

/** Tokens that this node has paid the store for, and spends on its own. */
final class TokenBatch {

    private final Verdict paid;
    private final long expiresAtMicros;
    private final AtomicLong left;

    TokenBatch(Verdict paid, long expiresAtMicros) {
        this.paid = paid;
        this.expiresAtMicros = expiresAtMicros;
        this.left = new AtomicLong(paid.claim().cost());
    }

    Verdict paid() {
        return paid;
    }

    long size() {
        return paid.claim().cost();
    }

    long left() {
        return left.get();
    }

    boolean hasExpired(long nowMicros) {
        return nowMicros >= expiresAtMicros;
    }

    /** Returns what is left afterwards, or -1 if there wasn't enough. */
    long take(long units) {
        long before;
        do {
            before = left.get();
            if (before < units) {
                return -1;
            }
        } while (!left.compareAndSet(before, before - units));
        return before - units;
    }

    /** Returns false if the batch is closed, so that the units must go back to the store. */
    boolean putBack(long units) {
        return left.updateAndGet(now -> now < 0 ? now : now + units) >= 0;
    }

    /** Ends the spending, and returns what was left. */
    long close() {
        return Math.max(0, left.getAndSet(-1));
    }
}
