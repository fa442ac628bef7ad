package dev.ratelimit.simulation;

import dev.ratelimit.internal.billing.World;
import dev.ratelimit.internal.rule.Algorithm;
import java.util.Comparator;
import java.util.List;

/** A rate as the manual defines it, with none of the limiter's code. */
record Rate(Algorithm algorithm, long count, long burst, long period) {
    /** A refund has negative units. */
    record Use(long at, long units) {}

    boolean isBucket() {
        return algorithm.hasBurst() || algorithm == Algorithm.LEAKY_BUCKET;
    }

    double unitsIn(long time) {
        return (double) time * count / period;
    }

    /** What each of so many nodes enforces alone. */
    Rate partOf(int nodes) {
        return new Rate(algorithm, count / nodes, burst / nodes, period);
    }

    /** How many units count against the limit at that time. No use may be later, and the later each is, the more it counts. */
    double usedAt(long now, List<Use> uses) {
        if (isBucket()) {
            return levelAt(now, uses);
        }
        long windowStart = now - now % period;
        double used = 0;
        for (Use use : uses) {
            used += switch (algorithm) {
                case SLIDING_LOG -> use.at > now - period ? use.units : 0;
                case FIXED_WINDOW -> use.at >= windowStart ? use.units : 0;
                case SLIDING_WINDOW ->
                    use.at >= windowStart
                            ? use.units
                            : use.at >= windowStart - period
                                    ? use.units * (1 - (double) (now - windowStart) / period)
                                    : 0;
                case TOKEN_BUCKET, LEAKY_BUCKET ->
                    throw new IllegalStateException("A bucket has a level, and no window");
            };
        }
        return used;
    }

    private double levelAt(long now, List<Use> uses) {
        uses.sort(Comparator.comparingLong(Use::at).thenComparingLong(use -> -use.units));
        double level = 0;
        long at = 0;
        for (Use use : uses) {
            level = Math.max(0, Math.max(0, level - unitsIn(use.at - at)) + use.units);
            at = use.at;
        }
        return Math.max(0, level - unitsIn(now - at));
    }

    /** As an application would write it. */
    String text() {
        return count + "/" + period / World.SECOND + "s" + (burst == count ? "" : " burst " + burst);
    }
}
