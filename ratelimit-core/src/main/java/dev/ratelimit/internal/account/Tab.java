package dev.ratelimit.internal.account;

import dev.ratelimit.internal.store.Claim;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** What a request has paid on its way in, under one rule for one caller. Guarded by its account's lock. */
final class Tab {
    final Claim claim;

    @Nullable
    Charge charge;

    @Nullable
    Slot slot;

    /** Whether a stated cost may take the charge's place. It may not once an annotation's work is done. */
    boolean replaceable;

    boolean paidByFilter;

    /** Open while another thread's call is being decided that may pay this tab. */
    @Nullable
    CompletableFuture<?> deciding;

    Tab(Claim claim) {
        this.claim = claim;
    }

    @Nullable
    Charge standingCharge() {
        return charge == null || charge.isGone() ? null : charge;
    }
}
