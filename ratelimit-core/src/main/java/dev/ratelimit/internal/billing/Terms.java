package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Increment;
import dev.ratelimit.internal.store.RateBucket;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.time.ZoneId;
import java.time.ZonedDateTime;

/**
 * What a customer has bought.
 *
 * @param plan empty for none
 * @param ownLimits those that an operator or the resolver gave them, or empty
 * @param anchorMicros where their periods count from, or {@link #NO_ANCHOR}
 * @param overageCap in units
 * @param months above zero if a period is of whole months
 */
record Terms(
        String plan,
        String ownLimits,
        long anchorMicros,
        long allowance,
        long overageCap,
        long periodMicros,
        int months) {
    static final long NO_ANCHOR = Long.MIN_VALUE;

    private static final long MEAN_MONTH_MICROS = 2_629_746 * Limit.SECOND_MICROS;

    record Span(long startMicros, long endMicros) {}

    static Terms of(String plan, String ownLimits, long anchorMicros, Limit allowance) {
        return new Terms(
                plan,
                ownLimits,
                anchorMicros,
                allowance.count(),
                allowance.overage().unitsBeyond(allowance.count()),
                allowance.periodMicros(),
                allowance.months());
    }

    /** Differs between any two terms, short of a collision in 52 bits. Part of the stored format. */
    long fingerprint() {
        long mixed = mix(mix(mix(mix(mix(0, anchorMicros), allowance), overageCap), periodMicros), months);
        return Increment.idOf(mix(mix(mixed, plan), ownLimits));
    }

    private static long mix(long before, String text) {
        long mixed = mix(before, text.length());
        for (int i = 0; i < text.length(); i++) {
            mixed = mix(mixed, text.charAt(i));
        }
        return mixed;
    }

    private static long mix(long before, long value) {
        long mixed = (before ^ value) * 0x9E3779B97F4A7C15L + 1;
        return mixed ^ (mixed >>> 29);
    }

    /** The period that holds the moment. With no anchor, it is the window that a rule which is not billed would have. */
    Span periodAt(long atMicros, ZoneId zone) {
        RateBucket window =
                new RateBucket("", "", Bucket.Kind.FIXED_WINDOW, new Limit(0, 0, periodMicros, months), 0, zone, null);
        if (!window.isCalendar()) {
            long startMicros =
                    atMicros - Math.floorMod(atMicros - (anchorMicros == NO_ANCHOR ? 0 : anchorMicros), periodMicros);
            return new Span(startMicros, startMicros + periodMicros);
        }
        if (anchorMicros == NO_ANCHOR) {
            return new Span(window.calendarStartMicros(atMicros, 0), window.calendarStartMicros(atMicros, 1));
        }
        ZonedDateTime first = Moment.instantOf(anchorMicros).atZone(zone);
        long nth = Math.floorDiv(atMicros - anchorMicros, months > 0 ? months * MEAN_MONTH_MICROS : periodMicros);
        // Months and days differ in length, so the guess may be off by one.
        while (true) {
            Span guess = new Span(startMicros(first, nth), startMicros(first, nth + 1));
            if (guess.startMicros() <= atMicros && atMicros < guess.endMicros()) {
                return guess;
            }
            nth += atMicros < guess.startMicros() ? -1 : 1;
        }
    }

    /** Always from the anchor, so that a short month doesn't move the day for good. */
    private long startMicros(ZonedDateTime first, long nth) {
        ZonedDateTime start =
                months > 0 ? first.plusMonths(nth * months) : first.plusDays(nth * (periodMicros / Limit.DAY_MICROS));
        return Moment.microsOf(start.toInstant());
    }

    void writeTo(DataOutput out) throws IOException {
        out.writeUTF(plan);
        out.writeUTF(ownLimits);
        Fields.write(out, anchorMicros, allowance, overageCap, periodMicros, months);
    }

    static Terms readFrom(DataInput in) throws IOException {
        return new Terms(in.readUTF(), in.readUTF(), in.readLong(), in.readLong(), in.readLong(), in.readLong(), (int)
                in.readLong());
    }
}
