package dev.ratelimit.internal.adaptive;

/**
 * An adaptive limit, as a pure function of what its pool has seen. Its law is to shed only on evidence of a queue, and
 * to undo at once a cut that made nothing faster.
 *
 * <p>With 30 calls running, each takes 240 ms. The limit is cut to 10, and they take 80: three times as fast with a
 * third as many, so all the rest was queue. It is cut to 3, and they still take 80. So the service's <em>width</em>,
 * what it works on at once, is 10. The limit is then held at twice the width and one more, which keeps the service busy
 * and a call's wait near its own time.
 */
public record AdaptiveLimit(int processors, State state) {
    /** A shorter queue comes and goes by chance, well below a service's capacity. */
    static final int LONG_QUEUE = 24;

    static final int FEW_CALLS = 16;
    static final double CUT = 3;

    // A figure that has changed by less than this factor may have done so by chance.
    private static final double CHANGED = 1.4;
    // A cut that keeps more than this share of the throughput has not reached the end of the queue. The first share
    // applies while the limit is still descending. Overturning a width that is already known takes the second.
    private static final double KEPT_IN_DESCENT = 0.72;
    private static final double KEPT = 0.86;
    // A limit that is this much too high still keeps the latency within its bound.
    private static final double WIDENED = 1.7;
    private static final double ROUNDS_PER_LOSS = 500;
    private static final int MAX_TRUSTED_ROUNDS = 100;
    // This is below the ten threads for each processor that Reactor runs at most.
    private static final int THREADS_PER_PROCESSOR = 8;

    /** How long calls took while this many ran at once. */
    public record Load(double running, Timings timings) {}

    /** A reason to shed. */
    public sealed interface Evidence {
        /** Calls seem to wait for each other at this load, and not to have waited when only {@code foot} ran. */
        record Queue(Load load, double foot) implements Evidence {}

        /** Far more calls are ready to compute than there are processors. */
        record StarvedCpu() implements Evidence {}
    }

    /**
     * What a pool did under one limit.
     *
     * @param load without the stragglers
     * @param stragglers the calls that ran all through the round, such as streams, which no limit has a hold on
     * @param computing how many calls had a processor or waited for one, on average
     */
    public record Round(Load load, int stragglers, double computing) {}

    public sealed interface State {
        double limit();
    }

    /** There is no sign of a queue, and so no limit. */
    public record Open() implements State {
        @Override
        public double limit() {
            return Double.POSITIVE_INFINITY;
        }
    }

    /** The processors are the bottleneck. Their number is the width, so there is nothing to find out. */
    public record Starved(double limit) implements State {}

    /** What a cut is to find out. */
    public enum Question {
        IS_THERE_A_QUEUE,
        WHERE_DOES_IT_END,
        HAS_THE_WIDTH_CHANGED
    }

    /** A lower limit is being tried. */
    public record Cut(double limit, Load before, Question question) implements State {
        /**
         * Whether the cut has clearly made no call faster. The first calls to end are the quick ones, so if even they
         * are no faster, the round need not go on.
         */
        boolean madeNothingFaster(Timings since) {
            Timings then = before.timings();
            return then.calls() >= FEW_CALLS
                    && then.over(since) * (1 + 3 * (since.errorFor(then) + then.error())) < CHANGED;
        }
    }

    /**
     * The limit follows the width.
     *
     * @param places the limit without stragglers
     * @param rounds since the last cut
     */
    public record Held(double limit, double places, Found found, int rounds) implements State {}

    /**
     * What the last cut found: the calls' times with no queue, the places that follow from them, and how long to trust
     * both.
     */
    public record Found(Timings unqueued, double places, int rounds) {}

    public static AdaptiveLimit open(int processors) {
        return new AdaptiveLimit(processors, new Open());
    }

    static double placesFor(double width) {
        return 2 * Math.max(1, width) + 1;
    }

    /** So many threads that are ready to compute starve the processors. */
    static int starvedFrom(int processors) {
        return Math.min(LONG_QUEUE + 2 * processors, THREADS_PER_PROCESSOR * processors);
    }

    public AdaptiveLimit on(Evidence evidence) {
        if (evidence instanceof Evidence.Queue queue) {
            return to(new Cut(queue.foot(), queue.load(), Question.IS_THERE_A_QUEUE));
        }
        return starved(0);
    }

    public AdaptiveLimit after(Round round) {
        if (state instanceof Starved || round.computing() > placesFor(processors)) {
            // While a scheduler's threads are all busy, the calls that don't compute may be in its queue.
            boolean mayHideAQueue = round.computing() >= starvedFrom(processors);
            return starved(mayHideAQueue ? 0 : round.load().running() + round.stragglers() - round.computing());
        }
        if (state instanceof Cut cut) {
            return to(afterCut(cut, round));
        }
        return state instanceof Held held ? to(whileHeld(held, round)) : this;
    }

    private AdaptiveLimit starved(double others) {
        return to(new Starved(Math.max(0, others) + placesFor(processors)));
    }

    private static State afterCut(Cut cut, Round round) {
        Load before = cut.before();
        Load now = round.load();
        if (now.timings().calls() == 0 && round.stragglers() >= cut.limit()) {
            // Streams alone fill the lowered limit, so the cut is tried again on top of them.
            Load rest = new Load(Math.max(CUT, before.running() - round.stragglers()), before.timings());
            return new Cut(round.stragglers() + rest.running() / CUT, rest, cut.question());
        }
        double faster = Math.max(1, before.timings().over(now.timings()));
        if (cut.question() == Question.IS_THERE_A_QUEUE) {
            boolean helped = faster
                    > CHANGED
                            * (1 + 2 * (before.timings().error() + now.timings().error()));

            return helped && isFull(round, cut.limit()) ? cutFrom(round, Question.WHERE_DOES_IT_END) : new Open();
        }
        double kept = faster * now.running() / before.running();
        boolean loadFell = before.running() > CHANGED * now.running();
        double lossless = KEPT + now.timings().error();
        if (loadFell
                && now.running() > CHANGED
                && kept > (cut.question() == Question.WHERE_DOES_IT_END ? KEPT_IN_DESCENT : lossless)) {
            return cutFrom(round, Question.WHERE_DOES_IT_END);
        }
        // If nothing got faster, the width is all that ran before, and the limit goes above that.
        double places = placesFor(before.running() / faster);
        // The more a cut has cost, the surer it has reached the end of the queue, and the later the next one comes.
        int rounds = (int) Math.min(MAX_TRUSTED_ROUNDS, loadFell ? ROUNDS_PER_LOSS * (lossless - kept) : FEW_CALLS);
        Timings unqueued = now.timings().calls() < FEW_CALLS ? before.timings() : now.timings();
        return new Held(round.stragglers() + places, places, new Found(unqueued, places, rounds), 0);
    }

    private static State whileHeld(Held held, Round round) {
        Load now = round.load();
        Found found = held.found();
        if (now.timings().calls() < FEW_CALLS) {
            return new Held(round.stragglers() + held.places(), held.places(), found, held.rounds());
        }
        double slower = now.timings().over(found.unqueued());
        double seen = (held.places() + placesFor(now.running() / slower)) / 2;
        // Without a queue, fewer calls show that the traffic has fallen, and not the width.
        double places = slower > CHANGED ? seen : Math.max(held.places(), seen);
        // Only a cut tells a longer queue from slower calls, and more workers from faster calls.
        boolean moved = places < found.places() / CHANGED || places > WIDENED * found.places();
        return slower > CHANGED && isFull(round, held.limit()) && (moved || held.rounds() >= found.rounds())
                ? cutFrom(round, Question.HAS_THE_WIDTH_CHANGED)
                : new Held(round.stragglers() + places, places, found, held.rounds() + 1);
    }

    /**
     * Whether the pool stayed near its limit. If it didn't, the queue came from a burst, and there is nothing to cut.
     */
    private static boolean isFull(Round round, double limit) {
        return CHANGED * (round.load().running() + round.stragglers()) > limit - 1;
    }

    private static Cut cutFrom(Round round, Question question) {
        return new Cut(round.stragglers() + round.load().running() / CUT, round.load(), question);
    }

    private AdaptiveLimit to(State next) {
        return new AdaptiveLimit(processors, next);
    }
}
