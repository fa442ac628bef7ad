package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.Verdict;
import java.util.List;

/** Lets every claim pass without a store, for a rule that has no limit and is only watched. */
enum Unlimited implements Layer {
    LAYER;

    /** The verdict counts as charged, so that a request's entrances can share the charge and settle it. */
    @Override
    public Verdict answer(Claim claim) {
        return new Verdict(claim, Verdict.Status.ALLOWED, List.of(), Verdict.Source.MEMORY, true);
    }

    @Override
    public boolean takeBack(Verdict granted) {
        return true;
    }

    @Override
    public boolean amend(Verdict granted, Amendment amendment) {
        return true;
    }
}
