package dev.ratelimit.internal.account;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.engine.Engine;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.DecisionListener;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Collects the commands that are decided under an account's lock, to be sent once the lock is free. Sending can
 * complete other requests' decisions and so take their locks, which could deadlock under this one.
 */
final class Outbox {
    private static final CompletableFuture<List<Verdict>> NOTHING_LOST = completedFuture(List.of());

    private final List<Function<Engine, CompletableFuture<Verdict>>> amendments = new ArrayList<>(0);
    private final List<Consumer<Engine>> questions = new ArrayList<>(0);

    void add(Function<Engine, CompletableFuture<Verdict>> amendment) {
        amendments.add(amendment);
    }

    void ask(List<Claim> claims, DecisionListener listener) {
        questions.add(engine -> engine.decide(claims, listener));
    }

    /**
     * Sends the amendments and then the claims, since a refund may make room for a claim. The result lists the
     * amendments that their stores did not take.
     */
    CompletableFuture<List<Verdict>> send(Engine engine) {
        CompletableFuture<List<Verdict>> all = NOTHING_LOST;
        for (Function<Engine, CompletableFuture<Verdict>> amendment : amendments) {
            all = amendment
                    .apply(engine)
                    .thenCombine(
                            all,
                            (amended, lost) -> amended.charged() && amended.status() != Verdict.Status.UNAVAILABLE
                                    ? lost
                                    : Stream.concat(lost.stream(), Stream.of(amended))
                                            .toList());
        }
        questions.forEach(question -> question.accept(engine));
        return all;
    }
}
