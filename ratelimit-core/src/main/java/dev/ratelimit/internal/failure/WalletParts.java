package dev.ratelimit.internal.failure;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Overage;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.Booking;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Customer;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.WalletBucket;
import java.util.List;

/**
 * A node's part of a wallet during an outage. It is a wallet of its own in memory, which only decides. What is served from it is
 * booked apart.
 */
final class WalletParts {

    private WalletParts() {}

    /** What is left, less the overage that has been used. So one number says how a customer stands. */
    static long balanceIn(WalletBucket wallet, Reading reading) {
        return reading.remaining()
                - Math.min(wallet.overageUnits(), reading.receipt().overage());
    }

    static WalletBucket of(WalletBucket whole, int nodes) {
        Limit limit = whole.limit();
        long allowance = whole.isUnlimited() ? limit.count() : Backstop.part(limit.count(), nodes);
        Limit part = new Limit(
                allowance,
                allowance,
                limit.periodMicros(),
                limit.months(),
                0,
                new Overage(whole.overageUnits() / nodes, Overage.Unit.UNITS));
        RateBucket plain = whole.plain();
        return new WalletBucket(
                whole.id() + "/part",
                new RateBucket(plain.id() + "/part", plain.policy(), plain.kind(), part, 0, plain.zone(), null),
                0,
                whole.clock());
    }

    /** Starts the part afresh from what the store last said. In a later period, what was above the allowance is surely credit. */
    static void seed(Backend memory, Claim claim, WalletBucket part, LastSeen.Sighting seen, int nodes) {
        Customer customer = requireNonNull(claim.customer());
        long above = Math.floorDiv(seen.remaining(), nodes) - part.limit().count();
        Booking debt = Booking.of(part, customer, new Booking.Debt());
        memory.submit(Command.on(Command.Op.CLEAR, claim.caller(), List.of(debt), 0))
                .join();
        if (above > 0) {
            memory.submit(Booking.of(
                                    part,
                                    customer,
                                    new Booking.Grant(
                                            0,
                                            debt.period().endMicros()
                                                    + part.limit().periodMicros()))
                            .command(claim.caller(), above))
                    .join();
        } else if (seen.wholeAtMicros() > debt.period().atMicros() && !part.isUnlimited()) {
            memory.submit(Command.on(Command.Op.CHARGE, claim.caller(), List.of(debt), -above))
                    .join();
        }
    }
}
