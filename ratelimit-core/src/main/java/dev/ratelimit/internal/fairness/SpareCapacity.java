package dev.ratelimit.internal.fairness;

import dev.ratelimit.internal.algorithm.Arithmetic;
import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.rule.Limit;

/**
 * What a rate has left to share out. A bucket gives units back all the time, but a window gives them back in lumps, so
 * what is free must last until the next. With 200 of {@code 1000/day} left at noon, the pace is about 400 a day, and
 * half of each reserve is still needed.
 *
 * @param reservePart how much of each reserve is still needed, from 0 to 1
 * @param lastsMicros until a window gives units back
 */
record SpareCapacity(double free, double unitsPerMicro, double reservePart, double lastsMicros) {
    private static final double SPARE_PARTS = 32;
    private static final double FEW_UNITS = 5;

    /** The units that stay free under contention. A quiet member's calls come in clusters, so one would not do. */
    static double spareUnits(double burst) {
        return Math.max(burst / SPARE_PARTS, Math.min(FEW_UNITS, 1 + burst / FEW_UNITS));
    }

    static SpareCapacity ofBucket(Limit limit, double used) {
        double unitsPerMicro = (double) limit.count() / (double) limit.periodMicros();
        return new SpareCapacity((double) limit.burst() - used, unitsPerMicro, 1, (double) Arithmetic.CEILING);
    }

    /** Spreads what is free over the time until the window gives units back, less {@code kept} for large requests. */
    static SpareCapacity ofWindow(Limit limit, Usage window, double kept) {
        double periodMicros = (double) limit.periodMicros();
        long free = Math.max(0, window.remaining());
        double spare = spareUnits((double) limit.count());
        // A quarter of the spare units are too few to wait for, and the rest are still free when the wait ends.
        long untilMore = window.waitFor(Math.min(limit.count(), free + (long) Math.ceil(spare / 4)));
        double marginMicros = periodMicros * (spare - spare / 4) / (double) limit.count();
        double lastsMicros = Math.min(periodMicros, atMostAPeriod(untilMore, periodMicros) + marginMicros);
        double unitsPerMicro = Math.min(
                Math.max(0, (double) free - kept) / lastsMicros,
                (double) limit.count() / atMostAPeriod(window.untilWhole(), periodMicros));
        return new SpareCapacity((double) free, unitsPerMicro, lastsMicros / periodMicros, lastsMicros);
    }

    /** An unused window has nothing to wait for, and a whole period ahead of it. */
    private static double atMostAPeriod(long micros, double periodMicros) {
        return micros == 0 ? periodMicros : Math.min((double) micros, periodMicros);
    }

    /** The time in which so many units come free. It is zero if none do, since the limit's own bucket then refuses. */
    long microsFor(double units) {
        return units <= 0 || unitsPerMicro == 0 ? 0 : (long) Math.ceil(Math.min(lastsMicros, units / unitsPerMicro));
    }

    /** As {@link #microsFor}, for units that the limit's own bucket has but that are kept for another. */
    long microsUntilMore(double units) {
        return unitsPerMicro == 0 ? (long) Math.ceil(lastsMicros) : microsFor(units);
    }
}
