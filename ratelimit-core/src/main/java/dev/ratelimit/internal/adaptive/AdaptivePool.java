package dev.ratelimit.internal.adaptive;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.time.MicroClock;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/**
 * Enforces one adaptive limit on this node. Nothing queues here.
 *
 * <p>Whoever is over their share is held to the limit. Others may go some way above it, and the calls that they add
 * keep the first out until the pool is back at its limit. So the average stays there, and a quiet caller finds room.
 */
public final class AdaptivePool {
    private static final Log LOG = LogFactory.getLog(AdaptivePool.class);
    private static final int HEADROOM = 8;

    // Shedding a call that has waited less gains about as much as it costs.
    private static final long MIN_BACKLOG_MICROS = 50_000;

    private final String rule;
    private final MicroClock clock;
    private final Processors processors;

    @GuardedBy("this")
    private final CallerDemand demands = new CallerDemand();

    @GuardedBy("this")
    private final Map<Long, Permit> permits = new HashMap<>();

    @GuardedBy("this")
    private final LimitSearch search;

    @GuardedBy("this")
    private int min;

    @GuardedBy("this")
    private int max;

    @GuardedBy("this")
    private boolean enforced = true;

    @GuardedBy("this")
    private int running;

    @GuardedBy("this")
    private long nowMicros;
    // The calls that were running when the limit last fell, less those that have ended since. Calls within their share
    // get their headroom on top of this.
    @GuardedBy("this")
    private int backlog;
    // Calls that lost their client while the CPU was starved, and whose threads may still compute.
    @GuardedBy("this")
    private int abandoned;

    public AdaptivePool(String rule, int min, int max, MicroClock clock, Processors processors) {
        this.rule = rule;
        this.min = min;
        this.max = max;
        this.clock = clock;
        this.processors = processors;
        this.nowMicros = clock.nowMicros();
        this.search = new LimitSearch(processors.count(), this::computing, nowMicros);
    }

    public synchronized int limit() {
        advance();
        return bounded(search.state().limit());
    }

    @GuardedBy("this")
    private int bounded(double limit) {
        return (int) Math.max(min, Math.round(Math.min(max, limit)));
    }

    public synchronized int running() {
        return running;
    }

    /** How many callers it remembers. */
    public synchronized int members() {
        return demands.size();
    }

    /** For a reload or an operator's change. Calls that are running stay counted. */
    public synchronized void configure(int newMin, int newMax, boolean isEnforced) {
        min = newMin;
        max = newMax;
        enforced = isEnforced;
    }

    /**
     * Returns false if the call is shed. In a pool that is not enforced it runs all the same, and must be released.
     *
     * @param backlogMicros how long requests have been waiting for the server's threads, if that is no passing burst
     */
    public synchronized boolean tryAcquire(long id, @Nullable Member member, long threadId, long backlogMicros) {
        int limit = limit();
        CallerDemand.Demand demand =
                member == null ? null : demands.askedBy(member, nowMicros, search.state() instanceof AdaptiveLimit.Cut);
        CallerDemand.Standing standing = demand == null ? CallerDemand.Standing.OVER_SHARE : demands.standingOf(demand);
        boolean late = min < max && (double) backlogMicros > Math.max(MIN_BACKLOG_MICROS, search.callMicros());
        boolean admitted = running + abandoned < (member == null ? limit : thresholdOf(member, standing, limit))
                && !(late && standing.compareTo(CallerDemand.Standing.WITHIN_SHARE) > 0);
        if (admitted || !enforced) {
            running++;
            permits.put(id, new Permit(threadId, nowMicros, search.admitted(running, nowMicros)));
        }
        if (!admitted) {
            search.shed();
        } else if (demand != null) {
            demand.countServed();
        }
        return admitted;
    }

    @GuardedBy("this")
    private int thresholdOf(Member member, CallerDemand.Standing standing, int limit) {
        int steady = search.state() instanceof AdaptiveLimit.Cut cut
                ? Math.max(limit, bounded(cut.before().running()))
                : limit;
        int top = Math.min(max, 2 * steady + HEADROOM + 2 * backlog);
        // If max leaves no headroom above the limit, the other calls are held below the limit instead.
        int step = Math.max(1, top / 8);
        // Under fair-by each priority has two steps, so that its best is still below the worst of the next.
        int ceiling = top - step * member.rank() * (member.id() == 0 ? 1 : 2);
        int overShare = member.id() != 0 && demands.size() > 1 ? ceiling - step : ceiling;
        int threshold = switch (standing) {
            case FOREMOST -> Math.min(max, 2 * top);
            case WITHIN_SHARE -> ceiling;
            case BEHIND -> Math.min(overShare, limit + Math.max(1, limit / 4));
            case OVER_SHARE -> Math.min(overShare, limit);
            case OUTRANKED -> Math.min(ceiling, limit / 2);
        };
        return Math.max(1, threshold);
    }

    /** Says which calls this one may be compared with. */
    public synchronized void name(long id, Object route) {
        Permit permit = permits.get(id);
        if (permit != null) {
            permit.route = route;
        }
    }

    /** The call has ended in a server's error or a timeout, or its client has given up on it. */
    public synchronized void fail(long id) {
        Permit permit = permits.get(id);
        if (permit != null) {
            permit.failed = true;
        }
    }

    /** For a call that has run. */
    public synchronized void release(long id) {
        Permit permit = leave(id);
        if (permit != null && permit.waits == 0) {
            demands.countEnded();
            abandoned += permit.failed && search.state() instanceof AdaptiveLimit.Starved ? 1 : 0;
            search.ended(permit, nowMicros - permit.startMicros - permit.waitedMicros, running, nowMicros);
        }
    }

    /** For a call that another rule refused, which says nothing of the service. */
    public synchronized void withdraw(long id) {
        leave(id);
    }

    @GuardedBy("this")
    private @Nullable Permit leave(long id) {
        advance();
        Permit permit = permits.remove(id);
        running -= permit != null && permit.waits == 0 ? 1 : 0;
        backlog = running <= search.state().limit() ? 0 : Math.min(backlog, running);
        return permit;
    }

    /** The call waits for another rule. That is no work, and holds no place. */
    public synchronized void pause(long id) {
        advance();
        Permit permit = permits.get(id);
        if (permit != null && permit.waits++ == 0) {
            running--;
            permit.waitingSinceMicros = nowMicros;
        }
    }

    /** The call's wait is over. It was admitted before, so it is not shed now. */
    public synchronized void resume(long id) {
        advance();
        Permit permit = permits.get(id);
        if (permit != null && --permit.waits == 0) {
            running++;
            permit.waitedMicros += nowMicros - permit.waitingSinceMicros;
        }
    }

    @GuardedBy("this")
    private void advance() {
        long before = nowMicros;
        nowMicros = Math.max(before, clock.nowMicros());
        AdaptiveLimit.State was = search.state();
        if (search.ran(running, max, nowMicros - before, nowMicros)) {
            backlog = search.state().limit() < running - HEADROOM ? running : backlog;
            abandoned = search.state() instanceof AdaptiveLimit.Starved ? abandoned : 0;
            report(was, search.state());
        }
    }

    @GuardedBy("this")
    private void report(AdaptiveLimit.State was, AdaptiveLimit.State now) {
        if (min < max && was instanceof AdaptiveLimit.Open) {
            LOG.info("Rule '" + rule + "' sees "
                    + (now instanceof AdaptiveLimit.Starved ? "a starved CPU" : "signs of a queue") + " with " + running
                    + " calls running, and lowers its limit to " + bounded(now.limit()) + ".");
        } else if (min < max && now instanceof AdaptiveLimit.Open) {
            LOG.info("Rule '" + rule + "' sees no queue, and is back at its max of " + max + ".");
        } else if (LOG.isDebugEnabled()) {
            LOG.debug("Rule '" + rule + "': " + now.getClass().getSimpleName() + " at " + bounded(now.limit())
                    + ", with " + running + " calls running");
        }
    }

    private synchronized int computing() {
        Set<Long> threadIds =
                permits.values().stream().map(permit -> permit.threadId).collect(Collectors.toSet());
        int threads = processors.computing(threadIds);
        abandoned = Math.min(abandoned, Math.max(0, threads - running));
        return Math.min(running, threads);
    }
}
