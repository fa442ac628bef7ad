package dev.ratelimit.internal.adaptive;

import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/**
 * How long some calls took, route by route, so that a change in the mix of routes never passes for a change in speed.
 */
public final class Timings {
    /** Further routes are timed as one. */
    public static final int MAX_ROUTES = 256;

    private static final Object OTHER_ROUTES = new Object();
    // Added to the spread that was seen, so that a few calls that happen to agree prove nothing.
    private static final double PRIOR_VARIANCE = 0.25;

    private static final class Sums {
        private double calls;
        private double micros;
        private double squares;
        private double logs;
        private double logSquares;

        double relativeVariance() {
            return squares / (micros * micros) - 1 / calls + PRIOR_VARIANCE / (calls * calls);
        }

        double logSpread() {
            return logSquares - logs * logs / calls;
        }
    }

    /** The logarithm of how many times longer calls took, and its standard error. */
    record Rise(double log, double error) {}

    private final Map<Object, Sums> byRoute = new HashMap<>();
    private double calls;
    private double micros;
    private double squares;

    public void add(Object route, long tookMicros) {
        Sums sums = byRoute.computeIfAbsent(
                byRoute.size() < MAX_ROUTES || byRoute.containsKey(route) ? route : OTHER_ROUTES, key -> new Sums());
        double took = (double) Math.max(1, tookMicros);
        double log = Math.log(took);
        sums.calls++;
        sums.micros += took;
        sums.squares += took * took;
        sums.logs += log;
        sums.logSquares += log * log;
        calls++;
        micros += took;
        squares += took * took;
    }

    /** Makes the calls so far count for half, and forgets the routes that have gone quiet. */
    void fade() {
        for (Sums sums : byRoute.values()) {
            sums.calls /= 2;
            sums.micros /= 2;
            sums.squares /= 2;
            sums.logs /= 2;
            sums.logSquares /= 2;
        }
        byRoute.values().removeIf(sums -> sums.calls < 0.5);
        calls /= 2;
        micros /= 2;
        squares /= 2;
    }

    double calls() {
        return calls;
    }

    Set<Object> routes() {
        return byRoute.keySet();
    }

    double meanMicros() {
        return micros / Math.max(1, calls);
    }

    /**
     * The time of the calls that hold the places. Of nine calls of 5 ms and one of 500 ms the mean is 55 ms, but the
     * slow one does most of the holding, so this is 459 ms.
     */
    double holdingMicros() {
        return squares / Math.max(1, micros);
    }

    /** The standard error of the time that these calls took in all, as a part of it. */
    double error() {
        return errorFor(this);
    }

    /** The same for another mix of routes. One that is missing here may take any time. */
    double errorFor(Timings mix) {
        double variance = 0;
        for (Map.Entry<Object, Sums> route : mix.byRoute.entrySet()) {
            Sums own = byRoute.get(route.getKey());
            double part = route.getValue().micros / mix.micros;
            variance += part * part * (own == null ? 1 : own.relativeVariance());
        }
        return Math.sqrt(variance);
    }

    /**
     * How many times longer these calls took than the same mix would have taken then. It is 1 if they share no route.
     */
    double over(Timings then) {
        double took = 0;
        double wouldHave = 0;
        for (Map.Entry<Object, Sums> route : byRoute.entrySet()) {
            Sums earlier = then.byRoute.get(route.getKey());
            if (earlier != null) {
                took += route.getValue().micros;
                wouldHave += route.getValue().calls * earlier.micros / earlier.calls;
            }
        }
        return wouldHave == 0 ? 1 : took / wouldHave;
    }

    /** Compares logarithms, which a few very slow calls can't sway. */
    Rise riseOver(Timings then, Iterable<Object> routes) {
        double weights = 0;
        double rises = 0;
        double spread = PRIOR_VARIANCE;
        double freedom = 0;
        for (Object route : routes) {
            Sums now = byRoute.get(route);
            Sums earlier = then.byRoute.get(route);
            if (now != null && earlier != null) {
                double weight = now.calls * earlier.calls / (now.calls + earlier.calls);
                weights += weight;
                rises += weight * (now.logs / now.calls - earlier.logs / earlier.calls);
                spread += now.logSpread() + earlier.logSpread();
                freedom += now.calls + earlier.calls - 2;
            }
        }
        return freedom < 4 ? new Rise(0, 0) : new Rise(rises / weights, Math.sqrt(spread / freedom / weights));
    }
}
