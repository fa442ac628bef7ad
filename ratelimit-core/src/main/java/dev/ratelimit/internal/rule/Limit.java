package dev.ratelimit.internal.rule;

/**
 * So many units in a period, or at once.
 *
 * @param periodMicros zero for a concurrency limit
 * @param months above zero if the period was written in months, which a fixed window takes from the calendar
 * @param adaptiveMin above zero for an adaptive limit, which moves between this and {@code count}
 */
public record Limit(long count, long burst, long periodMicros, int months, long adaptiveMin, Overage overage) {

    public static final long MAX_COUNT = 1_000_000_000_000L;
    /** Stands for no limit where use is still counted. Part of the stored format. */
    public static final long UNLIMITED_COUNT = 100 * MAX_COUNT;
    /** The largest sliding-log or concurrency limit: both keep an entry per request. */
    public static final int MAX_ENTRIES = 5_000;

    public static final long SECOND_MICROS = 1_000_000;
    public static final long DAY_MICROS = 86_400 * SECOND_MICROS;

    /** Refuses nothing. */
    public static final Limit BOUNDLESS = new Limit(MAX_COUNT, MAX_COUNT, SECOND_MICROS, 0);

    public Limit(long count, long burst, long periodMicros, int months) {
        this(count, burst, periodMicros, months, 0, Overage.NONE);
    }

    public boolean isAdaptive() {
        return adaptiveMin > 0;
    }

    public boolean isConcurrent() {
        return periodMicros == 0;
    }

    public Limit withSize(long newCount, long newBurst) {
        return new Limit(newCount, newBurst, periodMicros, months, adaptiveMin, overage);
    }

    /** The period in its largest whole unit. Part of the stored format: it goes into Redis keys. */
    public String periodLabel() {
        if (isConcurrent()) {
            return "concurrent";
        }
        if (months > 0) {
            return months + "month";
        }
        if (periodMicros % DAY_MICROS == 0) {
            return periodMicros / DAY_MICROS + "d";
        }
        long millis = periodMicros / 1000;
        if (millis % 3_600_000 == 0) {
            return millis / 3_600_000 + "h";
        }
        if (millis % 60_000 == 0) {
            return millis / 60_000 + "m";
        }
        return millis % 1000 == 0 ? millis / 1000 + "s" : millis + "ms";
    }

    @Override
    public String toString() {
        if (isAdaptive()) {
            return "adaptive min " + adaptiveMin + " max " + count;
        }
        return count
                + (isConcurrent() ? " " : "/")
                + periodLabel()
                + (burst == count ? "" : " burst " + burst)
                + overage;
    }
}
