package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Store;
import org.jspecify.annotations.Nullable;

/** What one admitted call has taken, for its settlement or refund. */
final class Hold implements Claim.Attachment {
    final Customer customer;
    /** {@link JournalEntry#SERVED_ALONE} if no counter admitted it. */
    final long segment;

    final long admittedMicros;
    private final boolean isStoreTime;
    private final Terms terms;
    /** Null unless it has an estimate. Guarded by the customer's meter. */
    Meter.@Nullable Reservation reservation;
    /** Set once a call that was served alone is in the journal. Guarded likewise. */
    JournalEntry.@Nullable Place firstEntry;

    Hold(Customer customer, Terms terms, long segment, long admittedMicros, boolean isStoreTime) {
        this.customer = customer;
        this.terms = terms;
        this.segment = segment;
        this.admittedMicros = admittedMicros;
        this.isStoreTime = isStoreTime;
    }

    JournalEntry.Use use(long units) {
        StatedTerms stated = customer.stated();
        StatedTerms best = new StatedTerms(terms, stated.knowsPlan(), stated.knowsLimits(), stated.knowsAnchor());
        return new JournalEntry.Use(segment, firstEntry, admittedMicros, isStoreTime, best, units);
    }

    @Override
    public Store around(Store store) {
        return customer.around(store);
    }

    @Override
    public boolean isEstimate() {
        return customer.isEstimate();
    }

    @Override
    public Claim.Attachment asEstimate() {
        return customer.asEstimate();
    }
}
