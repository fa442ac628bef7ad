package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Limit;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneId;
import java.time.temporal.ChronoField;
import org.jspecify.annotations.Nullable;

/**
 * One limit or ban, as a store enforces it. A caller has one piece of state per meter id.
 *
 * @param id derived from the rule, kind and period but not the count, so that an edited count keeps the usage
 * @param limit for a ban, the period is its length
 * @param share set if this region's part of the limit can move
 */
public record Meter(
        String id,
        String policy,
        Kind kind,
        Limit limit,
        long maxWaitMicros,
        ZoneId zone,
        @Nullable Share share) {

    /** A slot lapses this long after its node last renewed it. */
    public static final long SLOT_LIFE_MICROS = 15 * Limit.SECOND_MICROS;

    /** The Lua script lists the kinds in this order, and the names go into meter ids. */
    public enum Kind {
        TOKEN_BUCKET,
        FIXED_WINDOW,
        SLIDING_WINDOW,
        SLIDING_LOG,
        LEAKY_BUCKET,
        SLOTS,
        BAN;

        public boolean isRate() {
            return this != SLOTS && this != BAN;
        }
    }

    /** The global limit that a meter is part of, and the id under which a caller's moved share is stored. */
    public record Share(String id, Limit whole) {}

    public Meter withSize(long count, long burst) {
        return new Meter(id, policy, kind, limit.withSize(count, burst), maxWaitMicros, zone, share);
    }

    /** Whether windows follow the calendar, and so may differ in length. */
    public boolean isCalendar() {
        return kind == Kind.FIXED_WINDOW && limit.periodMicros() % Limit.DAY_MICROS == 0;
    }

    /** The start of the calendar window that lies {@code offset} windows from the one holding the given time. */
    public long calendarStartMicros(long atMicros, int offset) {
        LocalDate today = LocalDate.ofInstant(Instant.ofEpochSecond(atMicros / Limit.SECOND_MICROS), zone);
        LocalDate start;
        if (limit.months() > 0) {
            long window = today.getLong(ChronoField.PROLEPTIC_MONTH) / limit.months() + offset;
            start = LocalDate.of(0, 1, 1).plusMonths(window * limit.months());
        } else {
            long days = limit.periodMicros() / Limit.DAY_MICROS;
            // Day -3 of the epoch was a Monday, which is where weeks begin.
            start = LocalDate.ofEpochDay((Math.floorDiv(today.toEpochDay() + 3, days) + offset) * days - 3);
        }
        return start.atStartOfDay(zone).toEpochSecond() * Limit.SECOND_MICROS;
    }
}
