package dev.ratelimit.internal.account;

import dev.ratelimit.Quota;
import dev.ratelimit.internal.engine.LimitQuota;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.SlotBucket;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.List;

/** The tightest quota of each policy that a request has met, for its headers. Guarded by its account's lock. */
final class ShownQuotas {
    private record Refund(Claim claim, long units) {}

    private final List<Quota> quotas = new ArrayList<>(2);
    private final List<Refund> refunds = new ArrayList<>(0);

    void add(Verdict verdict) {
        LimitQuota.of(List.of(verdict)).forEach(quota -> merge(quota, quotas));
    }

    /** {@code refused} is for a refund that also frees the slot, and that the refusal's own quotas don't show yet. */
    void giveBack(Claim claim, long units, boolean refused) {
        if (refused) {
            refunds.add(new Refund(claim, units));
        } else {
            quotas.replaceAll(quota -> plus(quota, claim, units, 0));
        }
    }

    List<Quota> with(List<Quota> ofRefusal) {
        List<Quota> all = new ArrayList<>(quotas);
        ofRefusal.forEach(quota -> merge(quota, all));
        refunds.forEach(refund -> all.replaceAll(quota -> plus(quota, refund.claim(), refund.units(), 1)));
        return all;
    }

    private static Quota plus(Quota quota, Claim claim, long units, long slots) {
        return quota instanceof LimitQuota limit && limit.verdict().claim().sharesBucketsWith(claim)
                ? new LimitQuota(
                        limit.verdict(),
                        limit.limit(),
                        limit.givenBack() + (limit.bucket() instanceof SlotBucket ? slots : units))
                : quota;
    }

    private static void merge(Quota later, List<Quota> all) {
        for (int i = 0; i < all.size(); i++) {
            Quota earlier = all.get(i);
            if (earlier.getPolicy().equals(later.getPolicy())) {
                if (later.isViolated() || (!earlier.isViolated() && later.getRemaining() <= earlier.getRemaining())) {
                    all.set(i, later);
                }
                return;
            }
        }
        all.add(later);
    }
}
