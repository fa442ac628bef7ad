package dev.ratelimit.internal.account;

import dev.ratelimit.internal.store.Claim;
import org.jspecify.annotations.Nullable;

/** What a request has paid on its way in, under one rule for one caller. Guarded by its account's lock. */
final class SharedCharge {
    final Claim claim;

    @Nullable
    Charge charge;

    @Nullable
    Slot slot;
    /** The entrance that paid the rule's own cost. It is null once a stated cost can no longer replace that charge. */
    @Nullable
    Entrance paidAt;
    /** The call that may pay this charge, while it is being decided. */
    @Nullable
    Entry deciding;

    SharedCharge(Claim claim) {
        this.claim = claim;
    }

    @Nullable
    Charge standingCharge() {
        return charge != null && charge.stands() ? charge : null;
    }

    /** An annotation's charge can't be replaced once its work is done. */
    boolean isReplaceable() {
        return paidAt instanceof FilterStage || (paidAt != null && charge != null && charge.isHeld());
    }
}
