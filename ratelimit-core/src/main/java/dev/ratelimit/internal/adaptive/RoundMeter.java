package dev.ratelimit.internal.adaptive;

import dev.ratelimit.internal.adaptive.AdaptiveLimit.Load;
import dev.ratelimit.internal.adaptive.AdaptiveLimit.Round;
import dev.ratelimit.internal.rule.Limit;
import org.jspecify.annotations.Nullable;

/** Measures one {@link Round}, for as long as it takes to be sure of it. Guarded by its pool's lock. */
final class RoundMeter {
    private static final double ERROR = 0.07;
    private static final int MANY_CALLS = 400;
    private static final double CALL_TIMES = 2;
    private static final double LAST_PART = 0.15;
    private static final double MIN_PATIENCE_MICROS = 4 * Limit.SECOND_MICROS;
    private static final double PATIENT_CALL_TIMES = 12;
    private static final int CALLS_PER_ROUTE = 24;

    private enum Phase {
        /** After a cut, the calls above it must end first. */
        DRAINING,
        /** Of the calls that came in since, only the quick ones have ended yet. */
        FILLING,
        MEASURING
    }

    private final AdaptiveLimit.State state;
    private Phase phase;
    private int leftToDrain;
    private int lowestRunning = Integer.MAX_VALUE;
    // Calls that came in earlier have met the load before the cut.
    private long drainedMicros = Long.MIN_VALUE;
    private long endedMicros;
    // The fields from here on start again with each phase.
    private Timings timings = new Timings();
    private long startMicros;
    private long runningMicros;
    private int firstRunning;
    private int stragglers;
    private int looks;
    private int computingSum;
    private int runningSum;

    /** {@code followsCut} if the limit has just risen from a cut. */
    RoundMeter(AdaptiveLimit.State state, boolean followsCut, int running, long nowMicros) {
        this.state = state;
        this.phase = state instanceof AdaptiveLimit.Cut ? Phase.DRAINING : followsCut ? Phase.FILLING : Phase.MEASURING;

        this.startMicros = nowMicros;
        this.endedMicros = nowMicros;
        this.firstRunning = running;
        this.stragglers = running;
    }

    private void begin(Phase next, int running, long nowMicros) {
        phase = next;
        timings = new Timings();
        startMicros = nowMicros;
        runningMicros = 0;
        firstRunning = running;
        stragglers = running;
        looks = 0;
        computingSum = 0;
        runningSum = 0;
    }

    void ran(int running, long micros) {
        runningMicros += running * micros;
    }

    /** Notes a call that has ended. {@code running} is the number of calls that are left. */
    void ended(Permit permit, long tookMicros, int running, long nowMicros) {
        endedMicros = nowMicros;
        stragglers -= permit.startMicros < startMicros && stragglers > 0 ? 1 : 0;
        if (phase == Phase.DRAINING && isDrained(running)) {
            drainedMicros = nowMicros;
            begin(Phase.FILLING, running, nowMicros);
        } else if (phase != Phase.DRAINING && permit.startMicros >= drainedMicros) {
            timings.add(permit.route, tookMicros);
        }
    }

    /** Calls that are never shed may keep the pool above the cut, so it is also drained when it has stopped falling. */
    private boolean isDrained(int running) {
        leftToDrain = running < lowestRunning ? 2 * running : leftToDrain - 1;
        lowestRunning = Math.min(lowestRunning, running);
        return running < state.limit() || leftToDrain <= 0;
    }

    /** While a cut drains nearly all is shed, so it can't wait long for calls that may never end. */
    private double stalledMicros(double patienceMicros, double callMicros) {
        if (phase == Phase.DRAINING && state instanceof AdaptiveLimit.Cut cut) {
            double slowCallMicros =
                    Math.max(CALL_TIMES * callMicros, cut.before().timings().holdingMicros());
            return Math.max(Limit.SECOND_MICROS, CALL_TIMES * slowCallMicros);
        }
        return patienceMicros;
    }

    /** Null if the round has to go on. */
    @Nullable
    Round look(int running, int computing, double callMicros, long nowMicros) {
        looks++;
        computingSum += computing;
        runningSum += running;
        if (state instanceof AdaptiveLimit.Starved) {
            // The processors' load is seen directly, and needs no call to end.
            Load load = new Load(runningSum / (double) looks, timings);
            return looks < OverloadSignals.CPU_LOOKS ? null : new Round(load, 0, computingSum / (double) looks);
        }
        double micros = (double) Math.max(1, nowMicros - startMicros);
        // Streams never end, and must not hold up every reaction.
        double patienceMicros = Math.max(MIN_PATIENCE_MICROS, PATIENT_CALL_TIMES * callMicros);
        boolean turnedOver = stragglers <= LAST_PART * firstRunning;
        boolean spansCalls = micros > patienceMicros || (turnedOver && micros >= CALL_TIMES * timings.holdingMicros());
        boolean enough = timings.calls() >= AdaptiveLimit.FEW_CALLS;
        boolean precise = timings.calls() >= MANY_CALLS
                || (timings.calls() >= CALLS_PER_ROUTE * timings.routes().size() && timings.error() <= ERROR);
        boolean sure = phase == Phase.MEASURING && enough && spansCalls && precise;
        boolean inVain = enough && state instanceof AdaptiveLimit.Cut cut && cut.madeNothingFaster(timings);
        if (sure || inVain || (double) (nowMicros - endedMicros) > stalledMicros(patienceMicros, callMicros)) {
            int stuck = phase == Phase.DRAINING ? running : inVain || turnedOver ? 0 : stragglers;
            return new Round(
                    new Load(Math.max(0, (double) runningMicros / micros - stuck), timings),
                    stuck,
                    computingSum / (double) looks);
        }
        if (phase == Phase.FILLING && spansCalls && timings.calls() > 0) {
            begin(Phase.MEASURING, running, nowMicros);
        }
        return null;
    }
}
