package dev.ratelimit.internal.adaptive;

import dev.ratelimit.internal.adaptive.AdaptiveLimit.Evidence;
import dev.ratelimit.internal.adaptive.AdaptiveLimit.Round;
import dev.ratelimit.internal.rule.Limit;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Feeds an {@link AdaptiveLimit}: with evidence while there is no limit, and then with rounds until the overload ends.
 * It has no thread, and looks when a call comes or goes. Guarded by its pool's lock.
 */
final class LimitSearch {
    private static final long LOOK_MICROS = 50_000;
    // Under overload a pool is nearly always full. Bursts fill it too, but leave it empty in between.
    private static final double FULL = 0.55;
    private static final double MAX_DEMAND = 1.6;
    private static final int REMEMBERED_CALLS = 80;
    // This cap keeps a long stream that ends from passing for the usual call.
    private static final double MAX_HOLDING_MEANS = 5;
    private static final int CALL_TIMES_AFTER_VAIN_CUT = 300;

    private final IntSupplier computing;
    private AdaptiveLimit limit;
    private OverloadSignals signals;
    // Null while there is no limit.
    private @Nullable RoundMeter round;
    private long lookedMicros;
    private long runningMicros;
    private long ended;
    // These are moving averages.
    private double fullness;
    private double shedCalls;
    private double endedCalls;
    private double callMicros;
    private double callSquares;
    // The time that those averages cover. It is long enough for a full pool to end a meaningful number of calls.
    private double smoothingMicros = Limit.SECOND_MICROS;

    LimitSearch(int processors, IntSupplier computing, long nowMicros) {
        this.limit = AdaptiveLimit.open(processors);
        this.signals = new OverloadSignals(processors, computing, 0);
        this.computing = computing;
        this.lookedMicros = nowMicros;
    }

    AdaptiveLimit.State state() {
        return limit.state();
    }

    LatencyTrend.Step admitted(int running, long nowMicros) {
        return signals.admitted(running, nowMicros);
    }

    void shed() {
        if (round == null) {
            signals.shed();
        } else {
            shedCalls++;
        }
    }

    /** The mean time of the latest calls. */
    double callMicros() {
        return callMicros;
    }

    void ended(Permit permit, long tookMicros, int running, long nowMicros) {
        double weight = 1.0 / Math.min(++ended, REMEMBERED_CALLS);
        callMicros += weight * ((double) tookMicros - callMicros);
        callSquares += weight * ((double) tookMicros * (double) tookMicros - callSquares);
        permit.step.add(permit.route, tookMicros);
        if (round == null) {
            signals.ended(permit);
        } else {
            endedCalls++;
            round.ended(permit, tookMicros, running, nowMicros);
        }
    }

    /** This many calls have run for so long, up to now. Returns whether the limit has changed. */
    boolean ran(int running, int max, long micros, long nowMicros) {
        runningMicros += running * micros;
        if (round != null) {
            round.ran(running, micros);
        }
        long sinceMicros = nowMicros - lookedMicros;
        if (sinceMicros < LOOK_MICROS) {
            return false;
        }
        AdaptiveLimit next = round == null
                ? whileOpen(running, max, sinceMicros)
                : whileLimited(round, running, sinceMicros, nowMicros);
        lookedMicros = nowMicros;
        runningMicros = 0;
        if (next != null) {
            begin(next, running, nowMicros);
        }
        return next != null;
    }

    private @Nullable AdaptiveLimit whileOpen(int running, int max, long sinceMicros) {
        Evidence evidence = signals.look(running, max, sinceMicros);
        return evidence == null ? null : limit.on(evidence);
    }

    private @Nullable AdaptiveLimit whileLimited(RoundMeter meter, int running, long sinceMicros, long nowMicros) {
        int ready = computing.getAsInt();
        double meanRunning = (double) runningMicros / (double) sinceMicros;
        // The last place is free for a moment after each call, which matters in a small pool.
        double full = state() instanceof AdaptiveLimit.Starved
                ? Math.min(meanRunning, ready) / (AdaptiveLimit.placesFor(limit.processors()) - 1)
                : meanRunning / Math.max(1, state().limit() - 1);
        double kept = Math.exp((double) -sinceMicros / smoothingMicros);
        fullness += (1 - kept) * (Math.min(1, full) - fullness);
        shedCalls *= kept;
        endedCalls *= kept;
        if (isOver()) {
            return AdaptiveLimit.open(limit.processors());
        }
        Round over = meter.look(running, ready, callMicros, nowMicros);
        if (over != null && over.load().timings().calls() >= AdaptiveLimit.FEW_CALLS) {
            // The long times from before a cut would linger in the averages.
            callMicros = over.load().timings().meanMicros();
            callSquares = callMicros * over.load().timings().holdingMicros();
        }
        return over == null ? null : limit.after(over);
    }

    /**
     * Whether the overload has ended, which shows in a pool that is often not full. A small pool runs empty now and
     * then by chance, so the more it sheds, the emptier it must be.
     */
    private boolean isOver() {
        return fullness * Math.min(MAX_DEMAND, 1 + shedCalls / Math.max(1, endedCalls)) < FULL;
    }

    private void begin(AdaptiveLimit next, int running, long nowMicros) {
        if (next.state() instanceof AdaptiveLimit.Open) {
            boolean inVain = !isOver();
            signals = new OverloadSignals(
                    limit.processors(),
                    computing,
                    inVain ? (long) CALL_TIMES_AFTER_VAIN_CUT * Math.max(AdaptiveLimit.LONG_QUEUE, running) : 0);
            round = null;
        } else {
            boolean followsCut = state() instanceof AdaptiveLimit.Cut;
            fullness = round == null || followsCut ? 1 : fullness;
            // The old latency trend must keep only the calls from before the limit, so later calls go to a new one.
            signals = round == null ? new OverloadSignals(limit.processors(), computing, 0) : signals;
            round = new RoundMeter(next.state(), followsCut, running, nowMicros);
            double holdingMicros = Math.min(MAX_HOLDING_MEANS * callMicros, callSquares / Math.max(1, callMicros));
            double callTimes = REMEMBERED_CALLS / Math.max(running, next.state().limit());
            smoothingMicros = Math.max(Limit.SECOND_MICROS, holdingMicros * Math.max(1, callTimes));
        }
        limit = next;
    }
}
