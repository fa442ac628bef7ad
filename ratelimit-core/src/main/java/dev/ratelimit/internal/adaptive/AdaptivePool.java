package dev.ratelimit.internal.adaptive;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.time.MicroClock;
import org.jspecify.annotations.Nullable;

/**
 * Enforces one adaptive limit on this node, and takes the samples that move it. Nothing queues here.
 *
 * <p>Whoever is over their share is held to the limit. Others may go some way above it, and the calls that they add keep
 * the first out until the pool is back at its limit. So the average stays there, and a quiet caller finds room.
 */
public final class AdaptivePool {
    private static final int FULL_SAMPLE_CALLS = 50;
    private static final int THIN_SAMPLE_CALLS = 8;
    private static final long MIN_SAMPLE_MICROS = 100_000;
    private static final long THIN_SAMPLE_MICROS = Limit.SECOND_MICROS;
    private static final long MAX_SAMPLE_MICROS = 30 * Limit.SECOND_MICROS;
    private static final int HEADROOM = 8;

    private final MicroClock clock;
    private final Demands demands = new Demands();
    private final SlowCalls slowCalls = new SlowCalls();
    private AdaptiveLimit limit;
    private boolean enforced = true;
    private int running;
    private long nowMicros;
    // The sample that is being taken.
    private long sampleStartMicros;
    private long runningMicros;
    private int peak;
    private int completed;
    private int shed;
    // After a cut, the calls that were let in before it must end before a sample says anything of the new limit.
    private int leftToDrain;

    public AdaptivePool(int min, int max, MicroClock clock) {
        this.clock = clock;
        this.limit = AdaptiveLimit.between(min, max);
        this.nowMicros = clock.nowMicros();
        this.sampleStartMicros = nowMicros;
    }

    public synchronized int limit() {
        return limit.limit();
    }

    public synchronized int running() {
        return running;
    }

    /** How many callers it remembers. */
    public synchronized int members() {
        return demands.size();
    }

    /** New bounds, from a reload or an operator, start the search afresh. Calls that are running stay counted. */
    public synchronized void configure(int min, int max, boolean isEnforced) {
        enforced = isEnforced;
        if (min != limit.min() || max != limit.max()) {
            limit = AdaptiveLimit.between(min, max);
        }
    }

    /** Returns false if the call is shed. In a pool that is not enforced it runs all the same, and must be released. */
    public synchronized boolean tryAcquire(@Nullable Member member) {
        advance();
        Demands.Demand demand = member == null ? null : demands.askedBy(member, nowMicros);
        boolean admitted = running
                < (member == null || demand == null ? limit.limit() : thresholdOf(member, demands.standingOf(demand)));
        if (admitted || !enforced) {
            peak = Math.max(peak, ++running);
        }
        if (!admitted) {
            shed++;
        } else if (demand != null) {
            demand.countServed();
        }
        return admitted;
    }

    private int thresholdOf(Member member, Demands.Standing standing) {
        int base = limit.limit();
        int top = Math.min(limit.max(), 2 * limit.steadyLimit() + HEADROOM + leftToDrain);
        // Where max leaves no room above the limit, it is made below.
        int step = Math.max(1, top / 8);
        // Under fair-by each priority has two steps, so that its best is still below the worst of the next.
        int ceiling = top - step * member.rank() * (member.id() == 0 ? 1 : 2);
        int overShare = member.id() != 0 && demands.size() > 1 ? ceiling - step : ceiling;
        int threshold = switch (standing) {
            case FOREMOST -> Math.min(limit.max(), 2 * top);
            case WITHIN_SHARE -> ceiling;
            case BEHIND -> Math.min(overShare, base + Math.max(1, base / 4));
            case OVER_SHARE -> Math.min(overShare, base);
            case OUTRANKED -> Math.min(ceiling, base / 2);
        };
        return Math.max(1, threshold);
    }

    /** For a call that was let in at this time, and has run. */
    public synchronized void release(long startMicros) {
        advance();
        completed++;
        slowCalls.add(Math.max(0, nowMicros - startMicros));
        leave();
    }

    /** For a call that another rule refused, which says nothing of the service. */
    public synchronized void withdraw() {
        advance();
        leave();
    }

    private void leave() {
        running--;
        if (leftToDrain > 0 && (--leftToDrain == 0 || running < limit.limit())) {
            leftToDrain = 0;
            startSample();
        }
    }

    private void advance() {
        long now = Math.max(nowMicros, clock.nowMicros());
        runningMicros += running * (now - nowMicros);
        nowMicros = now;
        long micros = now - sampleStartMicros;
        if (micros >= MIN_SAMPLE_MICROS && (micros >= MAX_SAMPLE_MICROS || isComplete(micros))) {
            int before = limit.limit();
            limit = limit.next(
                    new Sample(micros, (double) runningMicros / (double) micros, peak, completed, shed), enforced);
            leftToDrain = enforced && limit.limit() < before && running > limit.limit() ? running : 0;
            slowCalls.remember();
            startSample();
        }
    }

    /** A sample must span at least the time of a call, and that of the slow ones among them. */
    private boolean isComplete(long micros) {
        return leftToDrain == 0
                && completed >= (micros < THIN_SAMPLE_MICROS ? FULL_SAMPLE_CALLS : THIN_SAMPLE_CALLS)
                && runningMicros / completed <= micros
                && slowCalls.spanMicros() <= micros;
    }

    private void startSample() {
        sampleStartMicros = nowMicros;
        runningMicros = 0;
        peak = running;
        completed = 0;
        shed = 0;
        slowCalls.restart();
    }
}
