package dev.ratelimit.internal.adaptive;

import dev.ratelimit.internal.adaptive.AdaptiveLimit.Evidence;
import dev.ratelimit.internal.adaptive.AdaptiveLimit.Load;
import dev.ratelimit.internal.rule.Limit;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Looks for a queue without shedding anything. Each time that the number of running calls has grown by 41%, a new step
 * begins, and a call is timed with the step on which it came in. In a queue, each step is slower than the one before.
 *
 * <p>More traffic, or more of a slow route, makes no step slower. A dependency that turns slow makes one step slower,
 * or two if it turns in the middle of one. So it takes three in a row. Guarded by its pool's lock.
 */
final class LatencyTrend {
    private static final double GROWTH = Math.sqrt(2);
    private static final double SLOWER = Math.log(1.2);
    private static final double ERRORS = 3;
    private static final int STEEP_RISES = 3;
    // A queue that hardly grows looks like a dependency that slows down bit by bit, so it takes more to suspect one.
    private static final int GENTLE_RISES = 5;
    private static final double STEEP_CALL_TIMES = 8;
    private static final double REMEMBERED_CALLS = 512;
    // Below this part of its peak the pool is draining, as after a burst, and needs no help.
    private static final double STANDING = 0.8;

    static final class Step {
        private final double from;
        private final long sinceMicros;
        private final Timings timings = new Timings();
        private long admitted;
        private int peak;

        private Step(double from, long sinceMicros) {
            this.from = from;
            this.sinceMicros = sinceMicros;
        }

        void add(Object route, long tookMicros) {
            if (timings.calls() >= REMEMBERED_CALLS) {
                timings.fade();
            }
            timings.add(route, tookMicros);
        }
    }

    // Each is 41% above the one before, so there are 34 at most.
    private final List<Step> steps = new ArrayList<>(List.of(new Step(0, 0)));

    /** Gives the step of a new call. {@code running} includes that call. */
    Step enter(int running, long nowMicros) {
        // A step ends only when the calls fall a whole step below it, so that chance doesn't restart it again and
        // again.
        while (running < top().from / GROWTH) {
            steps.remove(steps.size() - 1);
        }
        if (running >= Math.max(AdaptiveLimit.LONG_QUEUE / 4.0, top().from * GROWTH)) {
            steps.add(new Step(running, nowMicros));
        }
        top().admitted++;
        top().peak = Math.max(top().peak, running);
        return top();
    }

    private Step top() {
        return steps.get(steps.size() - 1);
    }

    /**
     * The highest step with enough calls. Its timings are whole only once they have all ended, as they have after a
     * cut.
     */
    Load latest() {
        int at = steps.size() - 1;
        while (at > 0
                && steps.get(at).admitted < 2 * AdaptiveLimit.FEW_CALLS
                && steps.get(at - 1).from >= AdaptiveLimit.LONG_QUEUE) {
            at--;
        }
        return new Load(steps.get(at).peak, steps.get(at).timings);
    }

    Evidence.@Nullable Queue queue(int running) {
        if (running < STANDING * top().peak) {
            return null;
        }
        for (int at = steps.size() - 1; at >= STEEP_RISES && steps.get(at).from >= AdaptiveLimit.LONG_QUEUE; at--) {
            Step step = steps.get(at);
            // The routes are compared together, for the case of many routes with few calls each. Each is also compared
            // alone, for the case of one route that queues beside others that don't.
            Set<Object> routes = step.timings.routes();
            int rises = risesUpTo(at, routes);
            for (Object route : routes) {
                rises = Math.max(rises, risesUpTo(at, List.of(route)));
            }
            long doublingMicros = step.sinceMicros - steps.get(at - 2).sinceMicros;
            boolean steep = (double) doublingMicros < STEEP_CALL_TIMES * step.timings.meanMicros();
            // A route that turns slow twice while another one fills the pool explains nothing.
            if (rises >= (steep && isQuick(steps.get(at - STEEP_RISES)) ? STEEP_RISES : GENTLE_RISES)
                    && step.timings.over(steps.get(at - rises).timings) >= 2) {
                return new Evidence.Queue(latest(), footOf(step, steps.get(at - rises + 1).from));
            }
        }
        return null;
    }

    /** Where the queue may begin, if there is one though the steps don't prove it. */
    double guessedFoot(int running) {
        int at = steps.size() - 1;
        while (at > 0 && steps.get(at).timings.calls() < AdaptiveLimit.FEW_CALLS) {
            at--;
        }
        return footOf(steps.get(at), running / AdaptiveLimit.CUT);
    }

    /** The lowest step has too few calls to prove anything, but hints at how far down the queue goes. */
    private double footOf(Step step, double highest) {
        double hinted = AdaptiveLimit.placesFor(step.from / step.timings.over(steps.get(0).timings));
        return Math.max(highest / AdaptiveLimit.CUT, Math.min(highest, hinted));
    }

    private int risesUpTo(int top, Iterable<Object> routes) {
        int at = top;
        while (at > 0 && isSlower(steps.get(at).timings.riseOver(steps.get(at - 1).timings, routes))) {
            at--;
        }
        return top - at;
    }

    /** A cut costs a few call times of traffic, so among slow calls it needs more proof. */
    private static boolean isQuick(Step step) {
        return step.timings.meanMicros() < Limit.SECOND_MICROS;
    }

    private static boolean isSlower(Timings.Rise rise) {
        return rise.log() >= Math.max(SLOWER, ERRORS * rise.error());
    }
}
