package dev.ratelimit.internal.engine;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Asker;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Sends each claim where it is decided: to a layer of its rule, or with the others of its partition to the store. */
public record Router(Store store) {
    /** Gives a verdict for each claim, in order. If one blocks, those that were decided elsewhere may still be charged. */
    void acquire(List<Claim> claims, Asker asker, Consumer<List<Verdict>> then) {
        if (claims.size() == 1 && claims.get(0).goesStraightToStore()) {
            store.acquire(claims, asker, then);
        } else {
            route(claims, asker, then);
        }
    }

    private void route(List<Claim> claims, Asker asker, Consumer<List<Verdict>> then) {
        Verdict[] verdicts = new Verdict[claims.size()];
        int answered = 0;
        boolean blocked = false;
        for (int i = 0; i < verdicts.length && !blocked; i++) {
            Verdict own = answerOnThisNode(claims.get(i), Layer::answer);
            if (own != null) {
                verdicts[i] = own;
                answered++;
                blocked = own.blocks();
            }
        }
        for (int i = 0; blocked && i < verdicts.length; i++) {
            verdicts[i] = verdicts[i] != null ? verdicts[i] : Verdict.unasked(claims.get(i), Verdict.Status.ALLOWED);
        }
        if (blocked || answered == verdicts.length) {
            then.accept(List.of(verdicts));
        } else {
            askStore(claims, verdicts, asker, then);
        }
    }

    private static @Nullable Verdict answerOnThisNode(Claim claim, BiFunction<Layer, Claim, @Nullable Verdict> ask) {
        Verdict verdict = claim.missingKey() == null ? null : Verdict.unasked(claim, Verdict.Status.MISSING_KEY);
        List<Layer> layers = claim.budget().layers();
        for (int i = 0; verdict == null && i < layers.size(); i++) {
            verdict = ask.apply(layers.get(i), claim);
        }
        return verdict;
    }

    /** Fills the gaps in {@code verdicts}, with one command for each partition, side by side. */
    private void askStore(List<Claim> claims, Verdict[] verdicts, Asker asker, Consumer<List<Verdict>> then) {
        Map<String, List<Integer>> partitions = new HashMap<>(2);
        for (int i = 0; i < verdicts.length; i++) {
            if (verdicts[i] == null) {
                String partition = store.backend().partitionOf(claims.get(i).caller());
                partitions.computeIfAbsent(partition, name -> new ArrayList<>()).add(i);
            }
        }
        AtomicInteger unanswered = new AtomicInteger(partitions.size());
        for (List<Integer> places : partitions.values()) {
            List<Claim> together = new ArrayList<>(places.size());
            places.forEach(place -> together.add(claims.get(place)));
            store.acquire(together, asker, answers -> {
                for (int i = 0; i < answers.size(); i++) {
                    verdicts[places.get(i)] = heard(answers.get(i));
                }
                if (unanswered.decrementAndGet() == 0) {
                    then.accept(List.of(verdicts));
                }
            });
        }
    }

    private static Verdict heard(Verdict answer) {
        Verdict verdict = answer;
        for (Layer layer : answer.claim().budget().layers()) {
            verdict = answer.source() == Verdict.Source.FALLBACK ? answer : layer.heard(verdict);
        }
        return verdict;
    }

    /** Returns false if it is for the store to give the grant back. */
    boolean takeBack(Verdict granted) {
        return granted.claim().budget().layers().stream().anyMatch(layer -> layer.takeBack(granted));
    }

    /** As {@link Store#amend}. */
    CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        for (Layer layer : granted.claim().budget().layers()) {
            if (layer.amend(granted, amendment)) {
                return completedFuture(granted);
            }
        }
        return store.amend(granted, amendment);
    }

    /** The verdict that the claim would get. */
    public CompletableFuture<Verdict> peek(Claim claim) {
        Verdict own = answerOnThisNode(claim, Layer::peek);
        return own == null ? store.peek(claim) : completedFuture(own);
    }
}
