package dev.ratelimit.internal.adaptive;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Verdict;
import java.util.List;

/** Decides the claims of adaptive rules on this node, so that a call that is shed costs no trip to the store. */
public record AdaptiveLayer(AdaptivePools pools) implements Layer {
    @Override
    public Verdict answer(Claim claim) {
        boolean admitted = pools.configuredFor(claim.budget()).tryAcquire(claim.member());
        return verdict(claim, admitted, admitted || !claim.isEnforced() ? pools.newSlotId() : 0);
    }

    private static Verdict verdict(Claim claim, boolean admitted, long slotId) {
        long max = claim.budget().limits().get(0).limit().count();
        Reading reading = new Reading(
                admitted ? Reading.Fit.NOW : Reading.Fit.LATER, max, max, 0, Limit.SECOND_MICROS, 0, 0, slotId);
        Verdict.Status status = admitted ? Verdict.Status.ALLOWED : Verdict.Status.SHED;
        return new Verdict(claim, status, List.of(reading), Verdict.Source.MEMORY, slotId != 0);
    }

    /** Whether the pool is below its limit. */
    @Override
    public Verdict peek(Claim claim) {
        AdaptivePool pool = pools.configuredFor(claim.budget());
        return verdict(claim, pool.running() < pool.limit(), 0);
    }

    @Override
    public boolean takeBack(Verdict granted) {
        pools.of(granted.claim().budget()).withdraw();
        return true;
    }

    @Override
    public boolean amend(Verdict granted, Amendment amendment) {
        if (amendment.type() == Amendment.Type.RELEASE_SLOTS) {
            pools.of(granted.claim().budget())
                    .release(pools.startMicrosOf(granted.readings().get(0).stamp()));
        }
        return true;
    }
}
