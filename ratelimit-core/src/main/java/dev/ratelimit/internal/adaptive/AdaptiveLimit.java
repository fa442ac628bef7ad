package dev.ratelimit.internal.adaptive;

import dev.ratelimit.internal.rule.Limit;

/**
 * An adaptive limit, as a pure function of samples.
 *
 * <p>A service that completes 120 calls a second, each in 20 ms when none has to queue, can work on 2.4 at once. More only
 * wait. So under overload the limit is 1.5 times that product, plus 2.
 *
 * <p>The 20 ms are the baseline. It can't be seen under overload, and one that is guessed from loaded calls creeps up
 * without end. So now and then the limit dips for one sample to just below what the service can work on, and
 * the baseline is measured there. If it was too high, that sample shows it, and the limit dips again. There is no dip
 * unless the service is overloaded, and then calls are being shed anyway.
 *
 * @param steady the limit outside a dip
 * @param dip the limit during one, or zero
 * @param baselineMicros zero until it is known
 * @param perMicro what the service completes under overload
 */
public record AdaptiveLimit(
        int min, int max, double steady, int dip, double baselineMicros, double perMicro, History history) {
    // High, so that a healthy service loses nothing while it is unknown, but under Tomcat's 200 threads.
    private static final int ROOMY = 128;
    private static final double GAIN = 1.5;
    private static final double DIP = 0.8;
    private static final int FIRST_DIP = 3;
    private static final int HELD_UP = 4;
    private static final int MANY_RUNNING = 16;
    private static final double DOUBTED_RISE = 3;
    // Below this, one call more or less is too large a step to learn from.
    private static final int SMALL_DIP = 5;
    // Below full load, the calls that run at once are mostly far below the limit, even if it is reached now and then.
    private static final double FULL = 0.62;
    private static final double SLACK = 0.55;
    private static final double FULLNESS_CALLS = 250;
    private static final double STRAINED_LATENCY = 5;
    private static final int STRAINED_RUNNING = 32;

    /** So much time, and so many calls. A span counts only when it has both, whatever the service's speed. */
    public record Span(long micros, long calls) {
        static final Span NONE = new Span(0, 0);
        static final Span BETWEEN_DIPS = new Span(2 * Limit.SECOND_MICROS, 250);
        static final Span OF_STRAIN = new Span(3 * Limit.SECOND_MICROS, 600);

        Span plus(Sample sample) {
            return new Span(micros + sample.micros(), calls + sample.completed());
        }

        boolean covers(Span other) {
            return micros >= other.micros && calls >= other.calls;
        }
    }

    /**
     * What is kept of earlier samples.
     *
     * @param fullness the calls that ran at once over the limit, smoothed
     * @param running those of the last sample, which tell whether a dip really lowered the load
     * @param strained how long latency has been far above the baseline with the limit not reached
     */
    public record History(double fullness, double running, Span sinceDip, Span strained) {}

    public static AdaptiveLimit between(int min, int max) {
        return new AdaptiveLimit(
                min, max, Math.max(min, Math.min(max, ROOMY)), 0, 0, 0, new History(0, 0, Span.NONE, Span.NONE));
    }

    /** How many calls may run at once now. */
    public int limit() {
        return dip > 0 ? dip : steadyLimit();
    }

    public int steadyLimit() {
        return (int) Math.round(steady);
    }

    /** {@code mayDip} is false if the limit is not enforced, since a dip would then change nothing. */
    public AdaptiveLimit next(Sample sample, boolean mayDip) {
        if (sample.completed() == 0) {
            return new AdaptiveLimit(min, max, steady, 0, baselineMicros, perMicro, history);
        }
        if (dip > 0) {
            return afterDip(sample);
        }
        double fullness = sample.running() / limit();
        // Clients that wait for their answers can keep a long queue that never reaches the limit.
        boolean strained = baselineMicros > 0
                && sample.latencyMicros() > STRAINED_LATENCY * baselineMicros
                && sample.running() >= STRAINED_RUNNING;
        double weight = Math.min(1, (sample.completed() + sample.shed()) / FULLNESS_CALLS);
        History next = new History(
                history.fullness() + (fullness - history.fullness()) * weight,
                sample.running(),
                history.sinceDip().plus(sample),
                strained ? history.strained().plus(sample) : Span.NONE);
        if (sample.shed() > 0 && fullness >= FULL && next.fullness() >= FULL) {
            return overloaded(sample, next, mayDip);
        }
        if (mayDip && next.strained().covers(Span.OF_STRAIN)) {
            return dipping(sample.running() / 2, baselineMicros, sample.perMicro(), sample);
        }
        return relaxed(sample, next, fullness < SLACK && next.fullness() < SLACK && !strained);
    }

    private AdaptiveLimit relaxed(Sample sample, History next, boolean hasSlack) {
        double latency = sample.latencyMicros();
        // A queue that is building must not pass for the baseline, so that rises slowly.
        double baseline = !hasSlack
                ? baselineMicros
                : baselineMicros == 0
                        ? latency
                        : baselineMicros + (Math.min(latency, 4 * baselineMicros) - baselineMicros) * 0.03;
        boolean queues = latency > 1.2 * baselineMicros;
        // A small limit that is not full rests on few calls, and may have missed the slow ones.
        boolean tooTight = sample.shed() > 0 && (!queues || (steady < SMALL_DIP && next.fullness() < FULL));
        double raised = hasSlack || tooTight ? steady * 1.15 : steady;
        double ceiling = queues && sample.shed() == 0 ? ROOMY : Math.max(ROOMY, 3.0 * sample.peak());
        double target = Math.max(steady, Math.min(raised, ceiling));
        return new AdaptiveLimit(min, max, bounded(target), 0, baseline, perMicro, next);
    }

    private AdaptiveLimit overloaded(Sample sample, History next, boolean mayDip) {
        boolean similar = Math.abs(sample.perMicro() - perMicro) < 0.25 * perMicro;
        double throughput = similar ? (sample.perMicro() + perMicro) / 2 : sample.perMicro();
        double baseline = baselineMicros == 0 ? sample.latencyMicros() : baselineMicros;
        double target = Math.min(2 * steady, targetFor(throughput, baseline));
        // A sudden fall may also mean that each call has become slower, which only a dip can tell.
        boolean fell = target < 0.65 * steady;
        boolean due = perMicro == 0 || fell || next.sinceDip().covers(Span.BETWEEN_DIPS);
        if (!due || !mayDip) {
            return new AdaptiveLimit(min, max, bounded(target), 0, baseline, throughput, next);
        }
        // After a fall it rounds down, since a baseline that was measured during the fall is too high.
        double depth = DIP * throughput * baseline + (fell ? -0.5 : 0.3);
        AdaptiveLimit dipping = dipping(Math.min(depth, steady / 2), baseline, throughput, sample);
        return perMicro == 0 ? dipping.deepened() : dipping;
    }

    /** A baseline from before the first overload may hold the start of its queue, and halving would take long to tell. */
    private AdaptiveLimit deepened() {
        return new AdaptiveLimit(
                min, max, steady, Math.max(min, Math.min(dip, FIRST_DIP)), baselineMicros, perMicro, history);
    }

    private AdaptiveLimit afterDip(Sample sample) {
        double latency = sample.latencyMicros();
        double throughput = Math.max(perMicro, sample.perMicro());
        // The overload is over, and the few calls of this sample are no reason to cut the limit.
        if (sample.shed() == 0 && sample.running() < SLACK * dip) {
            return new AdaptiveLimit(min, max, steady, 0, baselineMicros, perMicro, history);
        }
        // A dip that costs little throughput may not have come below what the service can work on.
        double kept = sample.perMicro() / perMicro;
        double change = latency / baselineMicros;
        boolean loadFell = sample.running() < 0.85 * history.running();
        boolean lostNothing = kept >= 0.95 && loadFell;
        // Calls that are never shed can keep the load up, as when those that queued before the filter come in at once.
        // Shedding that backlog takes processor time, so with many running a loss of throughput proves nothing.
        boolean heldUp =
                sample.running() > HELD_UP * dip && (kept >= 0.8 || !loadFell || sample.running() >= MANY_RUNNING);
        if (dip > min
                && (heldUp || (lostNothing && (dip >= SMALL_DIP || change > 1.25)) || (kept >= 0.8 && change < 0.7))) {
            double divisor = lostNothing && change < 0.85 && dip >= 3 * SMALL_DIP ? 4.0 : 2.0;
            return dipping(dip / divisor, Math.min(latency, baselineMicros), throughput, sample);
        }
        // Either each call has become far slower, or they still queue. Only in a queue does half the load halve the
        // time.
        if (change > DOUBTED_RISE && dip >= SMALL_DIP && dip > min) {
            return dipping(dip / 2.0, latency, sample.perMicro(), sample);
        }
        boolean lowered = loadFell || sample.running() < dip + 0.5;
        boolean changed = change > 1.5 || change < 0.7;
        double baseline = latency > baselineMicros && !lowered
                ? baselineMicros
                : changed ? latency : baselineMicros + (latency - baselineMicros) * 0.3;
        return new AdaptiveLimit(min, max, bounded(targetFor(throughput, baseline)), 0, baseline, throughput, history);
    }

    private static double targetFor(double perMicro, double baselineMicros) {
        double atOnce = perMicro * baselineMicros;
        return GAIN * atOnce + Math.max(1, Math.min(2, atOnce));
    }

    private AdaptiveLimit dipping(double to, double baseline, double throughput, Sample sample) {
        History next = new History(Math.max(FULL, history.fullness()), sample.running(), Span.NONE, Span.NONE);
        int depth = (int) Math.round(bounded(to));
        return new AdaptiveLimit(min, max, bounded(Math.min(steady, 2 * to)), depth, baseline, throughput, next);
    }

    private double bounded(double limit) {
        return Math.max(min, Math.min(max, limit));
    }
}
