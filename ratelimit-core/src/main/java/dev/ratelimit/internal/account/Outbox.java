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
    static final CompletableFuture<List<Verdict>> NOTHING_LOST = completedFuture(List.of());

    // Most changes send nothing, so the lists are made at their first use.
    private List<Function<Engine, CompletableFuture<Verdict>>> amendments = List.of();
    private List<Consumer<Engine>> questions = List.of();

    void add(Function<Engine, CompletableFuture<Verdict>> amendment) {
        amendments = amendments.isEmpty() ? new ArrayList<>(1) : amendments;
        amendments.add(amendment);
    }

    void ask(List<Claim> claims, DecisionListener listener) {
        questions = questions.isEmpty() ? new ArrayList<>(1) : questions;
        questions.add(engine -> engine.decide(claims, listener));
    }

    boolean isEmpty() {
        return amendments.isEmpty() && questions.isEmpty();
    }

    /**
     * Sends the amendments and then the claims, since a refund may make room for a claim. The result lists the
     * amendments that their stores did not take.
     */
    CompletableFuture<List<Verdict>> send(Engine engine) {
        CompletableFuture<List<Verdict>> all = NOTHING_LOST;
        for (int i = 0; i < amendments.size(); i++) {
            CompletableFuture<Verdict> sent = amendments.get(i).apply(engine);
            // In memory the answer is there at once.
            boolean isTaken = sent.isDone() && !sent.isCompletedExceptionally() && wasTaken(sent.join());
            all = isTaken ? all : sent.thenCombine(all, Outbox::addIfLost);
        }
        for (int i = 0; i < questions.size(); i++) {
            questions.get(i).accept(engine);
        }
        return all;
    }

    private static boolean wasTaken(Verdict amended) {
        return amended.charged() && amended.status() != Verdict.Status.UNAVAILABLE;
    }

    private static List<Verdict> addIfLost(Verdict amended, List<Verdict> lost) {
        return wasTaken(amended)
                ? lost
                : Stream.concat(lost.stream(), Stream.of(amended)).toList();
    }
}
