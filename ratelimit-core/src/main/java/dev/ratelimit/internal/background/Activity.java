package dev.ratelimit.internal.background;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;

/** Tells background work whether the node is serving, so that an idle one can ask its stores less. */
public final class Activity {
    private volatile boolean busy;

    @GuardedBy("this")
    private long busySpells;

    /** Reads first, so that busy threads don't fight over the cache line. */
    public void note() {
        if (!busy) {
            busy = true;
        }
    }

    /** Tells one watcher whether the node has been busy since that watcher last asked. */
    public BooleanSupplier watch() {
        AtomicLong seen = new AtomicLong();
        return () -> {
            long spells = countSpells();
            return seen.getAndSet(spells) != spells;
        };
    }

    private synchronized long countSpells() {
        busySpells += busy ? 1 : 0;
        busy = false;
        return busySpells;
    }
}
