package dev.ratelimit.internal.store;

import java.util.concurrent.CompletableFuture;

/** Waits for a backend's answer, for a bounded time. */
@FunctionalInterface
public interface Waiter {

    /** Returns false if time ran out. A future that failed counts as answered. */
    boolean await(CompletableFuture<?> answer);
}
