package dev.ratelimit.internal.engine;

import java.util.concurrent.CompletableFuture;

/** Whoever waits for a decision. */
public interface Guest {

    /** It has a place to wait in. Completing the future with false gives that up. */
    void waitsFor(CompletableFuture<Boolean> turn);

    /** Redis was asked, and gave no answer in time. */
    void waitedInVain();
}
