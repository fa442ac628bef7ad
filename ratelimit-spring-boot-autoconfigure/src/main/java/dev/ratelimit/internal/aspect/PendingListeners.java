package dev.ratelimit.internal.aspect;

import java.util.Iterator;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;

/**
 * The listeners' futures and Monos that are running now. Their work may be on any thread, and their own error handling may swallow a refusal.
 * So while there is one, a limited call that belongs to no request is taken to be part of it.
 */
final class PendingListeners {
    // A container bounds the messages that it leaves unacknowledged.
    private final Map<Object, BooleanSupplier> containerRuns = new ConcurrentHashMap<>();

    /** Gives what ends it. */
    Runnable begin(BooleanSupplier running) {
        Object call = new Object();
        containerRuns.put(call, running);
        return () -> containerRuns.remove(call);
    }

    boolean any() {
        if (containerRuns.isEmpty()) {
            return false;
        }
        for (Iterator<BooleanSupplier> calls = containerRuns.values().iterator(); calls.hasNext(); calls.remove()) {
            // A call that was waiting when its container stopped never ends.
            if (calls.next().getAsBoolean()) {
                return true;
            }
        }
        return false;
    }
}
