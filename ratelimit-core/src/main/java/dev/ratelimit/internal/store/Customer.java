package dev.ratelimit.internal.store;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * Whom a billed rule counts.
 *
 * @param wallet as the rule has it, also where a node enforces only its part
 * @param formerCaller the digest that their calls from code had before the rule was billed, if it is to be looked at
 * @param servedAtMicros when a node served them alone, which says what period a refund belongs to
 */
public record Customer(
        String name,
        WalletBucket wallet,
        Anchor anchor,
        @Nullable String formerCaller,
        long servedAtMicros) {

    public static final int MAX_NAME_CHARS = 256;

    /** Where a customer's periods count from. Null means the calendar. One that is not known for sure moves no period's end. */
    public record Anchor(@Nullable Instant instant, boolean isKnown) {
        public static final Anchor UNKNOWN = new Anchor(null, false);
    }

    public Customer(String name, WalletBucket wallet, Anchor anchor, @Nullable String formerCaller) {
        this(name, wallet, anchor, formerCaller, 0);
    }

    public Period periodAt(long atMicros) {
        return wallet.periodAt(atMicros, anchor.instant());
    }

    public Period period() {
        return periodAt(wallet.clock().getAsLong());
    }

    public Customer withUnknownAnchor() {
        return new Customer(name, wallet, new Anchor(anchor.instant(), false), formerCaller, servedAtMicros);
    }

    public Customer servedAt(long atMicros) {
        return new Customer(name, wallet, anchor, formerCaller, atMicros);
    }

    /** The record's own would show the name. */
    @Override
    public String toString() {
        return "A customer";
    }
}
