package dev.ratelimit.internal.adaptive;

import dev.ratelimit.internal.adaptive.AdaptiveLimit.Evidence;
import dev.ratelimit.internal.rule.Limit;
import java.util.HashSet;
import java.util.Set;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/** Watches a pool that has no limit for {@link Evidence}. Guarded by the pool's lock. */
final class OverloadSignals {
    /** The processors are sampled this many times before their load is believed. */
    static final int CPU_LOOKS = 4;

    private static final double SHEDDING = 0.1;
    private static final double FAILING = 0.75;
    private static final double REMEMBERED_CALL_TIMES = 2;

    private final LatencyTrend trend = new LatencyTrend();
    private final int processors;
    private final IntSupplier computing;
    private long callsToIgnore;
    private long ended;
    private final Set<Object> failingRoutes = new HashSet<>();
    private long endedSinceSpared;
    private int starvedLooks;
    private int firstRunning;
    // The calls since the signals were last checked.
    private int shed;
    private int failed;
    private int served;
    // Moving averages of the part of all calls. With no limit, a call is shed only for max or for the server's backlog.
    private double shedPart;
    private double failedPart;

    /** For the first {@code callsToIgnore}, shed and failed calls are no sign, since a cut has just not helped them. */
    OverloadSignals(int processors, IntSupplier computing, long callsToIgnore) {
        this.processors = processors;
        this.computing = computing;
        this.callsToIgnore = callsToIgnore;
    }

    LatencyTrend.Step admitted(int running, long nowMicros) {
        callsToIgnore--;
        return trend.enter(running, nowMicros);
    }

    void shed() {
        shed++;
    }

    void ended(Permit permit) {
        ended++;
        if (permit.failed && failingRoutes.size() < Timings.MAX_ROUTES) {
            failingRoutes.add(permit.route);
        }
        endedSinceSpared = permit.failed || failingRoutes.contains(permit.route) ? endedSinceSpared + 1 : 0;
        failed += permit.failed ? 1 : 0;
        served += permit.failed ? 0 : 1;
    }

    @Nullable
    Evidence look(int running, int max, long sinceMicros) {
        double calls = shed + failed + served;
        double weight = 1
                - Math.exp(-Math.min(
                        sinceMicros / (double) Limit.SECOND_MICROS,
                        calls / (REMEMBERED_CALL_TIMES * Math.max(AdaptiveLimit.LONG_QUEUE, running))));
        shedPart += weight * (shed / Math.max(1, calls) - shedPart);
        failedPart += weight * (failed / Math.max(1.0, failed + served) - failedPart);
        if (failed == 0 && failedPart < SHEDDING) {
            failingRoutes.clear();
        }
        shed = 0;
        failed = 0;
        served = 0;
        Evidence evidence = starvedCpu(running);
        // Under a small max, a pool that is nearly full has as long a queue as it can have.
        if (evidence != null || running < Math.min(AdaptiveLimit.LONG_QUEUE, max - 1)) {
            return evidence;
        }
        evidence = trend.queue(running);
        return evidence != null || callsToIgnore > 0 ? evidence : cappedQueue(running);
    }

    /**
     * A burst, or the backlog after a pause, is largest at first and then shrinks. So the CPU counts as starved only if
     * the running calls have not fallen over the samples.
     */
    private @Nullable Evidence starvedCpu(int running) {
        int ready = running < AdaptiveLimit.LONG_QUEUE ? 0 : computing.getAsInt();
        starvedLooks = ready >= AdaptiveLimit.starvedFrom(processors) ? starvedLooks + 1 : 0;
        firstRunning = starvedLooks <= 1 ? running : firstRunning;
        return starvedLooks >= CPU_LOOKS && running >= firstRunning ? new Evidence.StarvedCpu() : null;
    }

    /**
     * A queue can't be seen to climb past max, the server's threads or a timeout. But then calls are being lost
     * already.
     */
    private @Nullable Evidence cappedQueue(int running) {
        // If some route's calls don't fail, one dependency may be down, and a cut would shed the healthy routes too.
        if (failedPart > FAILING && endedSinceSpared > running) {
            // A timeout hides how long the queue is, so the cut must be deep to show anything.
            return new Evidence.Queue(trend.latest(), AdaptiveLimit.LONG_QUEUE / AdaptiveLimit.CUT);
        }
        return shedPart > SHEDDING && ended >= AdaptiveLimit.FEW_CALLS
                ? new Evidence.Queue(trend.latest(), trend.guessedFoot(running))
                : null;
    }
}
