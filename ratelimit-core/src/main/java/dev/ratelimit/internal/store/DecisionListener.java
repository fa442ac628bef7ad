package dev.ratelimit.internal.store;

import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Whoever waits for a decision. Its methods may be called on a thread that must not block. */
public interface DecisionListener {
    void decided(List<Verdict> verdicts);

    /** A fault of the limiter's own, which must not leave anyone waiting. */
    void failed(Throwable fault);

    /** If not, {@code on-failure} decides at once. */
    boolean waitsForStore(Verdict.Source store);

    /** Called just before its claims go to a shared store. */
    void asks(Verdict.Source store);

    /** The shared store was asked, and gave no answer in time. */
    void waitedInVain(Verdict.Source store);

    /** It has a place to wait in. Completing the future with false gives that up. */
    void waitsFor(CompletableFuture<Boolean> turn);
}
