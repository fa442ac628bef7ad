package dev.ratelimit.internal.adaptive;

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
 * <p>Whoever is over their share is held to the limit. Others may go some way above it, and the calls that they add keep
 * the first out until the pool is back at its limit. So the average stays there, and a quiet caller finds room.
 */
public final class AdaptivePool {
    private static final Log LOG = LogFactory.getLog(AdaptivePool.class);
    private static final int HEADROOM = 8;

    // Shedding a call that has waited less gains about as much as it costs.
    private static final long MIN_BACKLOG_MICROS = 50_000;

    private final String rule;
    private final MicroClock clock;
    private final Processors processors;
    private final CallerDemand demands = new CallerDemand();
    private final Map<Long, Permit> places = new HashMap<>();
    private final LimitSearch search;
    private int min;
    private int max;
    private boolean enforced = true;
    private int running;
    private long nowMicros;
    // What ran when the limit last fell, less what has ended since. Protected calls have their headroom above it.
    private int backlog;
    // Calls that lost their client while the CPU was starved, and whose threads may still compute.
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
            places.put(id, new Permit(threadId, nowMicros, search.admitted(running, nowMicros)));
        }
        if (!admitted) {
            search.shed();
        } else if (demand != null) {
            demand.countServed();
        }
        return admitted;
    }

    private int thresholdOf(Member member, CallerDemand.Standing standing, int limit) {
        int steady = search.state() instanceof AdaptiveLimit.Cut cut
                ? Math.max(limit, bounded(cut.before().running()))
                : limit;
        int top = Math.min(max, 2 * steady + HEADROOM + 2 * backlog);
        // Where max leaves no room above the limit, it is made below.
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
        Permit place = places.get(id);
        if (place != null) {
            place.route = route;
        }
    }

    /** The call has ended in a server's error or a timeout, or its client has given up on it. */
    public synchronized void fail(long id) {
        Permit place = places.get(id);
        if (place != null) {
            place.failed = true;
        }
    }

    /** For a call that has run. */
    public synchronized void release(long id) {
        Permit place = leave(id);
        if (place != null && place.waits == 0) {
            demands.countEnded();
            abandoned += place.failed && search.state() instanceof AdaptiveLimit.Starved ? 1 : 0;
            search.ended(place, nowMicros - place.startMicros - place.waitedMicros, running, nowMicros);
        }
    }

    /** For a call that another rule refused, which says nothing of the service. */
    public synchronized void withdraw(long id) {
        leave(id);
    }

    private @Nullable Permit leave(long id) {
        advance();
        Permit place = places.remove(id);
        running -= place != null && place.waits == 0 ? 1 : 0;
        backlog = running <= search.state().limit() ? 0 : Math.min(backlog, running);
        return place;
    }

    /** The call waits for another rule. That is no work, and holds no place. */
    public synchronized void pause(long id) {
        advance();
        Permit place = places.get(id);
        if (place != null && place.waits++ == 0) {
            running--;
            place.waitingSinceMicros = nowMicros;
        }
    }

    /** It was let in once, and is not shed now. */
    public synchronized void resume(long id) {
        advance();
        Permit place = places.get(id);
        if (place != null && --place.waits == 0) {
            running++;
            place.waitedMicros += nowMicros - place.waitingSinceMicros;
        }
    }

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

    private int computing() {
        Set<Long> threadIds =
                places.values().stream().map(place -> place.threadId).collect(Collectors.toSet());
        int threads = processors.computing(threadIds);
        abandoned = Math.min(abandoned, Math.max(0, threads - running));
        return Math.min(running, threads);
    }
}
