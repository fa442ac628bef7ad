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
 * What was decided under an account's lock, to be sent after it. Sending can complete other requests' decisions, and so
 * take their locks.
 */
final class Outbox {
    private static final CompletableFuture<List<Verdict>> NOTHING_LOST = completedFuture(List.of());

    private final List<Function<Engine, CompletableFuture<Verdict>>> amendments = new ArrayList<>(0);
    private final List<Consumer<Engine>> questions = new ArrayList<>(0);

    void add(Function<Engine, CompletableFuture<Verdict>> amendment) {
        amendments.add(amendment);
    }

    void ask(List<Claim> claims, DecisionListener asker) {
        questions.add(engine -> engine.decide(claims, asker));
    }

    /** Gives the amendments that their stores did not take. They go first, since they may make room. */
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
