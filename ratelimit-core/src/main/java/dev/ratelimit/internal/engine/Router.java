package dev.ratelimit.internal.engine;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.DecisionListener;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Stores;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Sends each claim to where it is decided, and each amendment to where its grant was made.
 *
 * <p>A claim is first offered to the {@link Layer}s of its budget, such as a lease or an adaptive limit, which can
 * answer on this node. If one of those refuses, no store is asked. The remaining claims are grouped by store and
 * partition, and each group goes out as one atomic command, the cheapest store first. The layers then see the store's
 * verdicts.
 *
 * <p>The router keeps no state and never blocks. Its verdicts must be in the order of the claims. Only the claims of
 * one group are charged all or nothing, so after a refusal the {@link Engine} must undo what other groups and layers
 * have granted.
 */
public record Router(Stores stores) {
    /**
     * Gives a verdict for each claim, in order. If one blocks, those that were decided elsewhere may still be charged.
     */
    void acquire(List<Claim> claims, DecisionListener listener, Consumer<List<Verdict>> then) {
        // Null while no claim has been answered on this node.
        Verdict[] verdicts = null;
        boolean isOneCommand = !claims.isEmpty();
        for (int i = 0; i < claims.size(); i++) {
            Verdict own = answerOnThisNode(claims.get(i), Layer::answer);
            if (own != null) {
                verdicts = verdicts != null ? verdicts : new Verdict[claims.size()];
                verdicts[i] = own;
                if (own.blocks()) {
                    then.accept(withoutAsking(claims, verdicts));
                    return;
                }
            }
            isOneCommand &= own == null && (i == 0 || partitionOf(claims.get(i)).equals(partitionOf(claims.get(0))));
        }
        if (isOneCommand) {
            askStore(claims, listener, then);
        } else {
            askEachPartition(claims, verdicts != null ? verdicts : new Verdict[claims.size()], listener, then);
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

    /** Fills the gaps in {@code verdicts}, for a call that is refused anyway. */
    private static List<Verdict> withoutAsking(List<Claim> claims, Verdict[] verdicts) {
        Arrays.setAll(
                verdicts,
                i -> verdicts[i] != null ? verdicts[i] : Verdict.unasked(claims.get(i), Verdict.Status.ALLOWED));
        return List.of(verdicts);
    }

    /** Sends claims of one partition as one command. */
    private void askStore(List<Claim> claims, DecisionListener listener, Consumer<List<Verdict>> then) {
        Claim extended = claims.get(0);
        boolean hasLayers = false;
        for (int i = claims.size() - 1; i >= 0; i--) {
            extended = claims.get(i).attachment() != null ? claims.get(i) : extended;
            hasLayers |= !claims.get(i).budget().layers().isEmpty();
        }
        storeOf(extended)
                .acquire(
                        claims,
                        listener,
                        hasLayers
                                ? answers -> then.accept(
                                        answers.stream().map(Router::onVerdict).toList())
                                : then);
    }

    /**
     * Fills the gaps in {@code verdicts}. It sends one command for each partition of each store, without waiting in
     * between. If a cheaper store refuses at once, the more expensive stores are not asked, which saves them a charge
     * and its refund.
     */
    private void askEachPartition(
            List<Claim> claims, Verdict[] verdicts, DecisionListener listener, Consumer<List<Verdict>> then) {
        Map<Partition, List<Integer>> partitions = new TreeMap<>();
        for (int i = 0; i < verdicts.length; i++) {
            if (verdicts[i] == null) {
                partitions
                        .computeIfAbsent(partitionOf(claims.get(i)), name -> new ArrayList<>())
                        .add(i);
            }
        }
        if (partitions.isEmpty()) {
            then.accept(List.of(verdicts));
            return;
        }
        AtomicInteger unanswered = new AtomicInteger(partitions.size());
        AtomicReference<Verdict.@Nullable Source> refuser = new AtomicReference<>();
        partitions.forEach((partition, places) -> {
            List<Claim> together = places.stream().map(claims::get).toList();
            Consumer<List<Verdict>> fill = answers -> {
                if (Verdict.anyBlocks(answers)) {
                    refuser.set(partition.store());
                }
                for (int i = 0; i < answers.size(); i++) {
                    verdicts[places.get(i)] = answers.get(i);
                }
                if (unanswered.decrementAndGet() == 0) {
                    then.accept(List.of(verdicts));
                }
            };
            if (refuser.get() == null || refuser.get() == partition.store()) {
                askStore(together, listener, fill);
            } else {
                fill.accept(withoutAsking(together, new Verdict[together.size()]));
            }
        });
    }

    private record Partition(Verdict.Source store, String name) implements Comparable<Partition> {
        @Override
        public int compareTo(Partition other) {
            int byCost = store.compareTo(other.store);
            return byCost != 0 ? byCost : name.compareTo(other.name);
        }
    }

    private Partition partitionOf(Claim claim) {
        Store store = stores.of(claim.rule());
        return new Partition(store.source(), store.backend().partitionOf(claim.caller()));
    }

    private static Verdict onVerdict(Verdict answer) {
        Verdict verdict = answer;
        for (Layer layer : answer.claim().budget().layers()) {
            verdict = answer.source() == Verdict.Source.FALLBACK ? answer : layer.onVerdict(verdict);
        }
        return verdict;
    }

    /** Has a layer undo its own grant. Returns false if the store must undo it. */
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
        return storeOf(granted.claim()).amend(granted, amendment);
    }

    /** The verdict that the claim would get. */
    public CompletableFuture<Verdict> peek(Claim claim) {
        Verdict own = answerOnThisNode(claim, Layer::peek);
        return own == null ? storeOf(claim).peek(claim) : completedFuture(own);
    }

    private Store storeOf(Claim claim) {
        return claim.through(stores.of(claim.rule()));
    }
}
