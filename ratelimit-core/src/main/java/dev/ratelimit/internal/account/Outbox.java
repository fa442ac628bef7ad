package dev.ratelimit.internal.account;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.engine.Engine;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/**
 * Amendments that were decided under an account's lock, to be sent after it. Sending can complete other requests'
 * futures, and so take their locks.
 */
final class Outbox {
    private static final CompletableFuture<Boolean> NOTHING_LOST = completedFuture(true);

    private final List<Function<Engine, CompletableFuture<Verdict>>> amendments = new ArrayList<>(0);

    void add(Function<Engine, CompletableFuture<Verdict>> amendment) {
        amendments.add(amendment);
    }

    /** Gives whether the store took them all. */
    CompletableFuture<Boolean> send(Engine engine) {
        CompletableFuture<Boolean> all = NOTHING_LOST;
        for (Function<Engine, CompletableFuture<Verdict>> amendment : amendments) {
            all = amendment.apply(engine).thenCombine(all, (amended, others) -> amended.charged() && others);
        }
        return all;
    }
}
