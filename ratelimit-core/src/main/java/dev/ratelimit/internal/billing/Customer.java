package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.SlotBucket;
import dev.ratelimit.internal.store.Store;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Whom a claim under a billed rule is for.
 *
 * @param tag the digest that their record is stored under. It follows from the name alone.
 */
record Customer(Ledger ledger, ActiveRule rule, String name, String tag, StatedTerms stated, boolean isEstimate)
        implements Claim.Attachment {
    /** Null if the claim's rule is not billed. */
    static @Nullable Customer of(Claim claim) {
        return claim.attachment() instanceof Hold hold ? hold.customer : (Customer) claim.attachment();
    }

    @Override
    public Store around(Store store) {
        return new LedgerStore(store);
    }

    @Override
    public Customer asEstimate() {
        return new Customer(ledger, rule, name, tag, stated, true);
    }

    Customer knowingNothing() {
        return new Customer(ledger, rule, name, tag, StatedTerms.unknown(stated.guess()), isEstimate);
    }

    /** The terms of this call, as far as the node knows them without asking. */
    Terms likelyTerms() {
        return stated.knowsAll() ? stated.guess() : stated.over(ledger.meters().lastTerms(tag), rule);
    }

    /** The claim under the rates that go with these terms. Its slots stay, since the engine has planned for them. */
    Claim under(Terms terms, Claim claim) {
        Budget own = claim.budget();
        if (stated.knowsAll() || own.isBlock()) {
            return claim;
        }
        Budget wanted = StatedTerms.budgetOf(terms.plan(), terms.ownLimits(), rule);
        if (Allowance.of(wanted).limits().equals(Allowance.of(own).limits())) {
            return claim;
        }
        List<LimitBucket> limits = Stream.concat(
                        wanted.limits().stream().filter(limit -> !(limit instanceof SlotBucket)),
                        own.limits().stream().filter(SlotBucket.class::isInstance))
                .toList();
        return claim.with(own.withLimits(limits), claim.cost());
    }

    /** The record's own would show the name. */
    @Override
    public String toString() {
        return "A customer";
    }
}
