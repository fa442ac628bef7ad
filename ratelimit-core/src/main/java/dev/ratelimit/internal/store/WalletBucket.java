package dev.ratelimit.internal.store;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.Limit;
import java.time.Instant;
import java.time.ZonedDateTime;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The allowance of a billed rule. Its state is a customer's wallet: their periods and their credit.
 *
 * @param id the same under every plan
 * @param plain what would count the allowance if the rule were not billed
 * @param keepMicros how long ended periods and closed grants are kept
 * @param clock the node's. It picks the period, since only the node knows the time zone and the anchor.
 * @param lastOfTheCalendar spares each decision the calendar
 */
public record WalletBucket(
        String id, RateBucket plain, long keepMicros, LongSupplier clock, AtomicReference<Period> lastOfTheCalendar)
        implements LimitBucket {

    public WalletBucket(String id, RateBucket plain, long keepMicros, LongSupplier clock) {
        this(id, plain, keepMicros, clock, new AtomicReference<>(new Period(0, 0, 0)));
    }

    private static final long MEAN_MONTH_MICROS = 2_629_746 * Limit.SECOND_MICROS;

    @Override
    public Kind kind() {
        return Kind.WALLET;
    }

    @Override
    public Limit limit() {
        return plain.limit();
    }

    @Override
    public String policy() {
        return plain.policy();
    }

    @Override
    public long maxWaitMicros() {
        return plain.maxWaitMicros();
    }

    @Override
    public @Nullable Share share() {
        return null;
    }

    @Override
    public long amountFor(long cost) {
        return cost;
    }

    /** Credit may pay for any cost that can be counted. */
    @Override
    public boolean neverFits(long cost) {
        return cost > Limit.MAX_COUNT;
    }

    @Override
    public WalletBucket with(Limit part, @Nullable Share share) {
        return new WalletBucket(id, plain.with(part, null), keepMicros, clock);
    }

    public boolean isUnlimited() {
        return limit().count() == Limit.UNLIMITED_COUNT;
    }

    public long overageUnits() {
        return limit().overage().unitsBeyond(limit().count());
    }

    /** With no anchor, it is the window that a rule which is not billed would have. */
    public Period periodAt(long atMicros, @Nullable Instant anchor) {
        long lengthMicros = limit().periodMicros();
        if (anchor == null && plain.isCalendar()) {
            Period known = requireNonNull(lastOfTheCalendar.get());
            if (atMicros < known.startMicros() || atMicros >= known.endMicros()) {
                known = new Period(
                        atMicros, plain.calendarStartMicros(atMicros, 0), plain.calendarStartMicros(atMicros, 1));
                lastOfTheCalendar.set(known);
            }
            return new Period(atMicros, known.startMicros(), known.endMicros());
        }
        long anchorMicros = anchor == null ? 0 : micros(anchor);
        if (anchor == null || !plain.isCalendar()) {
            long startMicros = atMicros - Math.floorMod(atMicros - anchorMicros, lengthMicros);
            return new Period(atMicros, startMicros, startMicros + lengthMicros);
        }
        ZonedDateTime first = anchor.atZone(plain.zone());
        long nth = Math.floorDiv(
                atMicros - anchorMicros, limit().months() > 0 ? limit().months() * MEAN_MONTH_MICROS : lengthMicros);
        // Months and days differ in length, so the guess may be off by one.
        while (true) {
            Period guess = new Period(atMicros, startMicros(first, nth), startMicros(first, nth + 1));
            if (guess.startMicros() <= atMicros && atMicros < guess.endMicros()) {
                return guess;
            }
            nth += atMicros < guess.startMicros() ? -1 : 1;
        }
    }

    /** Always from the anchor, so that a short month doesn't move the day for good. */
    private long startMicros(ZonedDateTime first, long nth) {
        ZonedDateTime start = limit().months() > 0
                ? first.plusMonths(nth * limit().months())
                : first.plusDays(nth * (limit().periodMicros() / Limit.DAY_MICROS));
        return micros(start.toInstant());
    }

    private static long micros(Instant instant) {
        return instant.getEpochSecond() * Limit.SECOND_MICROS + instant.getNano() / 1000;
    }
}
