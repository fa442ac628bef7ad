package dev.ratelimit.internal.account;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * What one entry owes under one rule for one caller, given the {@link SharedCharge} that its request has there. Guarded
 * by the account's lock.
 */
final class ChargePlan {
    /** What the entry does with the request's shared charge. */
    private enum Role {
        /** The entry pays for itself alone, as the second call of a method does. */
        APART,
        /** The entry pays, and later entries may share its charge. */
        OPENS,
        SHARES,
        /** Its stated cost takes the place of the rule's own. */
        REPLACES
    }

    private final Claim claim;
    // By the position of the annotation that stated each.
    private Map<Integer, Long> statedCosts = Map.of();
    private boolean isEstimate;
    private @Nullable SharedCharge sharedCharge;
    private @Nullable Charge shared;
    private @Nullable Slot sharedSlot;
    private Role role = Role.APART;
    private @Nullable Entrance replacedPayer;
    private @Nullable Claim asked;

    private ChargePlan(Claim claim) {
        this.claim = claim;
    }

    /** A rule that is named twice for one caller is one plan. Its stated costs add up, in place of the rule's own. */
    static List<ChargePlan> of(List<? extends @Nullable Claim> claims) {
        List<ChargePlan> plans = new ArrayList<>(claims.size());
        for (int position = 0; position < claims.size(); position++) {
            Claim claim = claims.get(position);
            if (claim != null) {
                ChargePlan plan = planFor(claim, plans);
                plan.isEstimate |= claim.isEstimate();
                if (claim.stated()) {
                    plan.statedCosts = new TreeMap<>(plan.statedCosts);
                    plan.statedCosts.put(position, claim.cost());
                }
            }
        }
        return plans;
    }

    private static ChargePlan planFor(Claim claim, List<ChargePlan> plans) {
        for (ChargePlan plan : plans) {
            if (plan.claim.sharesBucketsWith(claim)) {
                return plan;
            }
        }
        ChargePlan plan = new ChargePlan(claim);
        plans.add(plan);
        return plan;
    }

    Claim claim() {
        return claim;
    }

    private long cost() {
        return statedCosts.isEmpty()
                ? claim.cost()
                : Claim.checkCost(
                        statedCosts.values().stream().mapToLong(Long::longValue).sum());
    }

    /** Takes a share in what the request holds already, and gives what is left to ask the store for, if anything. */
    @Nullable
    Claim plan(Entry entry, @Nullable SharedCharge known, boolean firstCall) {
        asked = claim.missingKey() != null ? claim : owed(entry, known, firstCall);
        return asked;
    }

    boolean isAsked() {
        return asked != null;
    }

    private @Nullable Claim owed(Entry entry, @Nullable SharedCharge known, boolean firstCall) {
        sharedCharge = known;
        long units = cost();
        if (known != null) {
            Charge paid = known.standingCharge();
            sharedSlot = known.slot != null && known.slot.share(entry.entrance) ? known.slot : null;
            if (paid == null && firstCall) {
                role = Role.OPENS;
                known.deciding = entry;
            } else if (paid != null && statedCosts.isEmpty() && firstCall) {
                role = Role.SHARES;
                units = 0;
            } else if (paid != null
                    && !statedCosts.isEmpty()
                    && known.isReplaceable()
                    && !claim.budget().neverFits(units)) {
                role = Role.REPLACES;
                replacedPayer = known.paidAt;
                known.paidAt = null;
                // Only the difference is asked for, so that the units paid are never up for another request to take.
                // Under a leaky bucket the request has had its turn, and the difference becomes debt.
                units = paid.rule().algorithm() == Algorithm.LEAKY_BUCKET ? 0 : Math.max(0, units - paid.units());
            }
            if (paid != null && role != Role.APART) {
                shared = paid;
                paid.share();
            }
        }
        Budget budget = sharedSlot == null ? claim.budget() : claim.budget().withoutSlots();
        boolean owesUnits = (shared == null || units > 0)
                && (!budget.limits().isEmpty() || claim.budget().limits().isEmpty());
        return budget.hasSlots() || owesUnits ? (isEstimate ? claim.asEstimate() : claim).with(budget, units) : null;
    }

    /** The entry was refused, so it lets go of the charge and the slot that it was to share. */
    void withdraw(Entry entry, Outbox outbox) {
        if (shared != null) {
            shared.leave(Outcome.NEVER_BEGAN, outbox);
        }
        if (sharedSlot != null) {
            sharedSlot.leave(entry.entrance, outbox);
        }
        if (sharedCharge != null && role == Role.REPLACES) {
            sharedCharge.paidAt = replacedPayer;
        }
    }

    /**
     * The entry was let in, and now holds its charges and its slot.
     *
     * @param verdict null if the store was not asked
     */
    void pay(Entry entry, @Nullable Verdict verdict, ShownQuotas shown, Outbox outbox) {
        Slot slot = verdict != null && verdict.holdsSlots() ? new Slot(verdict, entry.entrance) : sharedSlot;
        if (slot != null) {
            entry.hold(slot);
        }
        Charge first = shared;
        // A shadow rule's refusal and on-failure: open let a call in uncharged.
        boolean charged = verdict == null || verdict.charged();
        if (shared != null && role == Role.REPLACES && charged) {
            shown.giveBack(
                    claim,
                    shared.units() + (verdict == null ? 0 : verdict.claim().cost()) - cost(),
                    false);
            // The surplus goes back first: once units are reserved, a refund is taken from those.
            shared.resize(
                    Math.min(
                            shared.units(),
                            cost() - (verdict == null ? 0 : verdict.claim().cost())),
                    outbox);
            first = chargeStatedCosts(entry, verdict, shared, outbox);
            shared.retire(outbox);
        } else if (shared != null) {
            entry.hold(shared, Entry.NO_POSITION);
        } else if (verdict != null && charged && statedCosts.isEmpty()) {
            first = new Charge(verdict, verdict.claim().unitsTaken());
            first.isProvisional = isEstimate && entry.entrance instanceof FilterStage;
            entry.hold(first, Entry.NO_POSITION);
        } else if (verdict != null && charged) {
            first = chargeStatedCosts(entry, verdict, null, outbox);
        }
        if (sharedCharge != null) {
            sharedCharge.slot = sharedCharge.slot != null && sharedCharge.slot.isHeld() ? sharedCharge.slot : slot;
            if (role == Role.OPENS || role == Role.REPLACES) {
                sharedCharge.charge = first;
                sharedCharge.paidAt = statedCosts.isEmpty() ? entry.entrance : null;
            }
        }
    }

    /** Gives each annotation a charge of its own, which its {@code settle} can amend. Returns the last of them. */
    private @Nullable Charge chargeStatedCosts(
            Entry entry, @Nullable Verdict verdict, @Nullable Charge replaced, Outbox outbox) {
        long granted = verdict == null ? 0 : verdict.claim().cost();
        Charge charge = null;
        for (Map.Entry<Integer, Long> stated : statedCosts.entrySet()) {
            long own = Math.min(granted, stated.getValue());
            granted -= own;
            charge = new Charge(
                    verdict != null ? verdict : requireNonNull(replaced).verdict(), own);
            charge.isEstimate = isEstimate;
            if (replaced != null) {
                charge.absorb(replaced, stated.getValue(), outbox);
            }
            charge.resize(stated.getValue(), outbox);
            entry.hold(charge, stated.getKey());
        }
        return charge;
    }
}
