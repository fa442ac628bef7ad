package dev.ratelimit.internal.adaptive;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** Decides the claims of adaptive rules on this node, ahead of the others, so that a call that is shed costs no trip to Redis. */
public final class AdaptiveStore implements Store {
    private final Store others;
    private final AdaptivePools pools;

    public AdaptiveStore(Store others, AdaptivePools pools) {
        this.others = others;
        this.pools = pools;
    }

    @Override
    public CompletableFuture<List<Verdict>> acquire(List<Claim> claims) {
        for (int i = 0; i < claims.size(); i++) {
            if (claims.get(i).budget().isAdaptive()) {
                return claims.size() == 1
                        ? completedFuture(List.of(decide(claims.get(0))))
                        : acquireMixed(claims, others::acquire);
            }
        }
        return others.acquire(claims);
    }

    /** As {@link #acquire}, with the other claims decided by the given function. */
    public List<Verdict> decideAlone(List<Claim> claims, Function<List<Claim>, List<Verdict>> rest) {
        return acquireMixed(claims, left -> completedFuture(rest.apply(left))).join();
    }

    private CompletableFuture<List<Verdict>> acquireMixed(
            List<Claim> claims, Function<List<Claim>, CompletableFuture<List<Verdict>>> askRest) {
        List<Verdict> own = claims.stream()
                .map(claim ->
                        claim.budget().isAdaptive() ? decide(claim) : Verdict.unasked(claim, Verdict.Status.ALLOWED))
                .toList();
        List<Claim> rest =
                claims.stream().filter(claim -> !claim.budget().isAdaptive()).toList();
        if (rest.isEmpty() || own.stream().anyMatch(Verdict::blocks)) {
            return completedFuture(allOrNothing(own));
        }
        return askRest.apply(rest).thenApply(answers -> {
            Iterator<Verdict> next = answers.iterator();
            return allOrNothing(own.stream()
                    .map(verdict -> verdict.claim().budget().isAdaptive() ? verdict : next.next())
                    .toList());
        });
    }

    private List<Verdict> allOrNothing(List<Verdict> verdicts) {
        if (verdicts.stream().noneMatch(Verdict::blocks)) {
            return verdicts;
        }
        List<Verdict> undone = new ArrayList<>(verdicts.size());
        for (Verdict verdict : verdicts) {
            boolean held = verdict.charged() && verdict.claim().budget().isAdaptive();
            if (held) {
                pools.of(verdict.claim().budget()).withdraw();
            }
            undone.add(held ? verdict.refunded() : verdict);
        }
        return undone;
    }

    private Verdict decide(Claim claim) {
        boolean admitted = pools.configuredFor(claim.budget()).tryAcquire(claim.member());
        long slotId = admitted || !claim.isEnforced() ? pools.newSlotId() : 0;
        return verdict(claim, admitted, slotId);
    }

    private static Verdict verdict(Claim claim, boolean admitted, long slotId) {
        long max = claim.budget().limits().get(0).limit().count();
        Reading reading = new Reading(
                admitted ? Reading.Fit.NOW : Reading.Fit.LATER, max, max, 0, Limit.SECOND_MICROS, 0, 0, slotId);
        return new Verdict(
                claim,
                admitted ? Verdict.Status.ALLOWED : Verdict.Status.SHED,
                List.of(reading),
                Verdict.Source.MEMORY,
                slotId != 0);
    }

    /** Whether the pool is below its limit. */
    public Verdict peek(Claim claim) {
        AdaptivePool pool = pools.configuredFor(claim.budget());
        return verdict(claim, pool.running() < pool.limit(), 0);
    }

    @Override
    public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        if (!granted.claim().budget().isAdaptive()) {
            return others.amend(granted, amendment);
        }
        if (amendment.type() == Amendment.Type.RELEASE_SLOTS) {
            pools.of(granted.claim().budget())
                    .release(pools.startMicrosOf(granted.readings().get(0).stamp()));
        }
        return completedFuture(granted);
    }
}
