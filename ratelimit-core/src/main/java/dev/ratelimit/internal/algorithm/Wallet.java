package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Booking;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Period;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Receipt;
import java.nio.LongBuffer;
import java.util.List;

/**
 * Runs one booking on a customer's wallet. The twin of {@code wallet.lua}.
 *
 * <p>Units come from the allowance, then from credit, then from overage. With 30 of the allowance left, a grant of 50 and
 * {@code overage 100}, a cost of 90 is paid as 30, 50 and 10. A refund of 20 then takes 10 off the overage and gives 10 back to the
 * grant. It does so whichever request of the period it is for, or one request's generous estimate would cost the others overage.
 */
final class Wallet implements Usage {

    private final Booking booking;
    private final WalletState state;
    private long chargedUnits;
    // A copy of the period that the booking is for, and its place among the stored ones.
    private Spending period;
    private int place;
    private boolean isStored;
    private boolean hasNews;

    Wallet(Booking booking, long now) {
        this(booking, new WalletState(new Credit(now), now));
    }

    private Wallet(Booking booking, WalletState state) {
        this.booking = booking;
        this.state = state;
        this.period = locate(booking.period());
        if (booking.isOfThePresent() || booking.purpose() instanceof Booking.Debt) {
            avoidFinalPeriod(booking.period());
        }
        if (booking.isOfThePresent() && booking.customer().anchor().isKnown() && isStored && period.isRunning()) {
            period.endMicros =
                    booking.period().endMicros() > state.now ? booking.period().endMicros() : period.endMicros;
        }
        if (booking.purpose() instanceof Booking.Use) {
            period.allowance = booking.limit().count();
        }
    }

    @Override
    public Usage at(Bucket bucket, long time) {
        Booking next = (Booking) bucket;
        return new Wallet(next, state.at(time, next.wallet().keepMicros()));
    }

    /** The stored period that holds the moment, or else a new one that overlaps none. */
    private Spending locate(Period wanted) {
        List<Spending> stored = state.periods;
        place = 0;
        while (place < stored.size() && stored.get(place).startMicros > wanted.atMicros()) {
            place++;
        }
        long earlierEnd = place < stored.size() ? stored.get(place).endMicros : 0;
        isStored = wanted.atMicros() < earlierEnd;
        return isStored
                ? stored.get(place).copy()
                : new Spending(
                        Math.max(wanted.startMicros(), earlierEnd),
                        place == 0
                                ? wanted.endMicros()
                                : Math.min(wanted.endMicros(), stored.get(place - 1).startMicros),
                        booking.limit().count());
    }

    /** Units that come too late for their period go to the present one. Its edges are guessed if the node's clock is far behind. */
    private void avoidFinalPeriod(Period present) {
        if (period.isFinalAt(state.now)) {
            period = locate(
                    present.endMicros() > state.now
                            ? new Period(state.now, Math.min(state.now, present.startMicros()), present.endMicros())
                            : new Period(
                                    state.now,
                                    present.endMicros(),
                                    state.now + booking.limit().periodMicros()));
        }
    }

    private void keep() {
        state.put(place, period);
        state.name = state.name.isEmpty() ? booking.customer().name() : state.name;
        if (booking.purpose() instanceof Booking.Use || state.periodLengthMicros == 0) {
            state.periodLengthMicros = booking.limit().periodMicros();
        }
        isStored = true;
        hasNews = true;
    }

    /** Takes in what one of the customer's plain buckets has counted since it was last looked at. That was within the allowance. */
    void adopt(int which, FixedWindow plain) {
        long seenEnd = state.adopted[2 * which];
        long seen = seenEnd == plain.endsAt() ? state.adopted[2 * which + 1] : 0;
        // One window at a time, so that changes between plans of different periods take nothing in twice.
        if (plain.endsAt() > state.now && plain.used() > seen && (seenEnd == plain.endsAt() || seenEnd <= state.now)) {
            period.allowanceUsed += plain.used() - seen;
            state.adopted = state.adopted.clone();
            state.adopted[2 * which] = plain.endsAt();
            state.adopted[2 * which + 1] = plain.used();
            keep();
        }
    }

    @Override
    public Reading.Fit fit(Limit limit, long amount) {
        if (amount > Limit.MAX_COUNT) {
            return Reading.Fit.NEVER;
        }
        long overageUnits = booking.wallet().overageUnits();
        long room = remaining() + Math.max(0, overageUnits - period.overage);
        // As under a plain limit, debt refuses even a cost of nothing.
        if (amount <= room && (room > 0 || period.overage <= overageUnits)) {
            return Reading.Fit.NOW;
        }
        return amount > period.allowance + state.credit.left() + overageUnits ? Reading.Fit.NEVER : Reading.Fit.LATER;
    }

    @Override
    public long waitFor(long cost) {
        return Math.max(1, period.endMicros - state.now);
    }

    @Override
    public long remaining() {
        return period.allowanceLeft() + state.credit.left();
    }

    @Override
    public long untilWhole() {
        return state.keptUntilMicros(booking.wallet().keepMicros()) - state.now;
    }

    /** The refusal has told the customer of this end, so it must stand. Nothing was served, so the allowance stays. */
    @Override
    public void noteRefusal() {
        Spending stored = isStored ? state.periods.get(place) : period;
        if (stored.endMicros != period.endMicros) {
            Spending moved = stored.copy();
            moved.endMicros = period.endMicros;
            state.put(place, moved);
            state.periodLengthMicros = booking.limit().periodMicros();
            hasNews = true;
        }
    }

    @Override
    public boolean hasNews() {
        return hasNews;
    }

    @Override
    public long charge(long units, long slotId) {
        if (enter(units)) {
            spend(units);
        }
        return 0;
    }

    private boolean enter(long units) {
        if (state.tallies.isOver(booking.tally())) {
            return false;
        }
        state.tallies = state.tallies.adding(booking.tally(), units, state.now);
        hasNews = true;
        return true;
    }

    private void spend(long units) {
        long allowed = Math.min(units, period.allowanceLeft());
        pay(Payments.ALLOWANCE, allowed);
        long drawn = units == allowed ? 0 : state.credit.draw(units - allowed, this::pay);
        pay(Payments.OVERAGE, units - allowed - drawn);
        chargedUnits = units;
        period.allowanceUsed += allowed;
        period.creditUsed += drawn;
        period.overage = Math.min(Arithmetic.CEILING, period.overage + units - allowed - drawn);
        period.carry(-drawn);
        keep();
    }

    @Override
    public void refund(long units, long stamp) {
        book(units);
    }

    /** Does what the booking is for, and gives the reading's stamp. After a refund, that is the units that came too late. */
    long book(long units) {
        Booking.Purpose purpose = booking.purpose();
        if (purpose instanceof Booking.Refund) {
            return enter(-units) ? giveBack(units) : 0;
        }
        if (purpose instanceof Booking.Settlement settlement) {
            return settle(units, settlement.present());
        }
        if (purpose instanceof Booking.Grant grant) {
            Booking.GrantResult result = state.credit.grant(grant.id(), units, grant.expiresAtMicros());
            hasNews |= result == Booking.GrantResult.ADDED;
            return result.stamp();
        }
        if (purpose instanceof Booking.Revocation revocation) {
            hasNews |= state.credit.size() > 0;
            return state.credit.revoke(revocation.id());
        }
        noteRefusal();
        return 0;
    }

    private long settle(long servedUnits, Period present) {
        if (state.tallies.isOver(booking.tally())) {
            return 0;
        }
        long owed = servedUnits - state.tallies.unitsUnder(booking.tally());
        state.tallies = state.tallies.ending(booking.tally(), state.now);
        hasNews = true;
        if (owed > 0) {
            avoidFinalPeriod(present);
            // The plan may have changed during the outage, on either side of it.
            period.allowance = Math.max(period.allowance, booking.limit().count());
            spend(owed);
        }
        return owed < 0 ? giveBack(-owed) : 0;
    }

    private void pay(long payer, long units) {
        state.payments = state.payments.with(period.startMicros, payer, units);
    }

    private long giveBack(long units) {
        if (!isStored || period.isFinalAt(state.now)) {
            return units;
        }
        long creditBefore = state.credit.left();
        long usedBefore = period.used();
        state.payments =
                state.payments.without(period.startMicros, units, payment -> takeOff(payment.payer(), payment.units()));
        // The last two are reached only if the oldest payments have been dropped for lack of room.
        for (long payer : new long[] {Payments.ALLOWANCE, Payments.OVERAGE, 0}) {
            takeOff(payer, units - (usedBefore - period.used()));
        }
        period.carry(state.credit.left() - creditBefore);
        keep();
        return 0;
    }

    private void takeOff(long payer, long units) {
        if (payer == Payments.ALLOWANCE) {
            period.allowanceUsed -= Math.min(units, period.allowanceUsed);
        } else if (payer == Payments.OVERAGE) {
            period.overage -= Math.min(units, period.overage);
        } else if (units > 0) {
            period.creditUsed -= Math.min(units, period.creditUsed);
            state.credit.restore(payer, units);
        }
    }

    @Override
    public Reading reading(Limit limit, long now, Reading.Fit fit, long amount, long delayMicros, long stamp) {
        return new Reading(
                fit,
                limit.count(),
                limit.count(),
                remaining(),
                fit == Reading.Fit.NEVER ? 0 : waitFor(amount),
                period.endMicros,
                0,
                stamp,
                new Receipt(period.startMicros, period.allowanceUsed, period.overage, chargedUnits, 0));
    }

    /** In entries of four fields. */
    @Override
    public int size() {
        return state.fieldCount() / 4;
    }

    @Override
    public void writeTo(LongBuffer fields) {
        state.writeTo(fields);
    }

    @Override
    public void readFrom(LongBuffer fields) {
        state.readFrom(fields);
    }
}
