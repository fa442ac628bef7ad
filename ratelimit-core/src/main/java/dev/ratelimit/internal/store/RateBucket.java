package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Limit;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneId;
import java.time.temporal.ChronoField;
import org.jspecify.annotations.Nullable;

/** So many units in a period. */
public record RateBucket(
        String id,
        String policy,
        Kind kind,
        Limit limit,
        long maxWaitMicros,
        ZoneId zone,
        @Nullable Share share) implements LimitBucket {
    @Override
    public long amountFor(long cost) {
        return cost;
    }

    @Override
    public RateBucket with(Limit part, @Nullable Share newShare) {
        return new RateBucket(id, policy, kind, part, maxWaitMicros, zone, newShare);
    }

    /**
     * Gives the same bucket with another bound on its delay. A regional share that can move keeps at most the rule's
     * own bound, since its loans are timed by that.
     */
    RateBucket delayingAtMost(long micros) {
        return new RateBucket(
                id, policy, kind, limit, share == null ? micros : Math.min(micros, maxWaitMicros), zone, share);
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
