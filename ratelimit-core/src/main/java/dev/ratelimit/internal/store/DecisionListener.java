package dev.ratelimit.internal.store;

import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * Receives the verdicts on some claims, and is told what happens on the way. Its methods may be called on a thread that
 * must not block.
 */
public interface DecisionListener {
    void decided(List<Verdict> verdicts);

    /** The limiter itself has failed. This is called in place of {@link #decided}, so that nobody is left waiting. */
    void failed(Throwable fault);

    /** Whether the claims may wait for this store. If they may not, {@code on-failure} decides at once. */
    boolean waitsForStore(Verdict.Source store);

    /** Called just before its claims go to a shared store. */
    void asks(Verdict.Source store);

    /** The shared store was asked, and gave no answer in time. */
    void waitedInVain(Verdict.Source store);

    /** The claims have got a place in the waiting room. Completing the future with false gives the place up. */
    void waitsFor(CompletableFuture<Boolean> turn);
}
