package dev.ratelimit.internal.store;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ScheduledExecutorService;

/** Ends waits for Redis. */
public interface Timeouts {
    /** Cancels the future if Redis has had its time and not answered. */
    void limit(CompletableFuture<?> answer);

    /** Names a thread that reads Redis's replies. Time in which it can't run is not held against Redis. */
    void readsOn(ScheduledExecutorService reader);
}
