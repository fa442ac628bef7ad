package dev.ratelimit.internal.region;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/** One node's part in rebalancing: it nominates callers, runs a round when it is its turn, and knows the result. */
public final class MovingShares implements Layer, Service {
    private static final Log LOG = LogFactory.getLog(MovingShares.class);
    private static final int NOMINATIONS_PER_INTERVAL = 4;
    private static final int NOMINATION_LIFE_INTERVALS = 2;

    private record Known(Summary summary, long atMicros) {}

    private final Rebalancer rebalancer;
    private final ShareWatcher watcher;
    private final RegionStore store;
    private final Duration interval;
    private final MicroClock clock;
    private final Periodic nominations = new Periodic("nominate", this::nominate);
    private final Periodic rounds = new Periodic("rebalance", this::takePart);
    private volatile @Nullable Known known;

    public MovingShares(
            Rebalancer rebalancer, ShareWatcher watcher, RegionStore store, Duration interval, MicroClock clock) {
        this.clock = clock;
        this.rebalancer = rebalancer;
        this.watcher = watcher;
        this.store = store;
        this.interval = interval;
    }

    @Override
    public void start() {
        nominations.every(interval.dividedBy(NOMINATIONS_PER_INTERVAL));
        rounds.every(interval).runSoon();
    }

    /** Runs a round now, whoever's turn it is. */
    public synchronized void rebalanceNow() {
        publish(watcher.drain());
        readSummary();
    }

    private void nominate() {
        List<String> globals = watcher.drain();
        if (!globals.isEmpty()) {
            store.nominate(globals, interval.multipliedBy(NOMINATION_LIFE_INTERVALS), Rebalancer.MAX_TRACKED);
        }
    }

    private synchronized void takePart() {
        // A little under the interval, so that a lone node never finds its own turn still running.
        List<String> nominated = store.takeTurn(interval.multipliedBy(9).dividedBy(10));
        if (nominated != null) {
            publish(nominated);
        }
        readSummary();
    }

    private void publish(List<String> nominated) {
        store.putSummary(rebalancer.round(new LinkedHashSet<>(nominated)).text(), interval.multipliedBy(2));
    }

    private void readSummary() {
        String text = store.summary();
        if (!text.isEmpty()) {
            Summary summary = Summary.parse(text);
            if (!summary.disagreeing().isEmpty() && !summary.disagreeing().equals(disagreeing())) {
                LOG.warn(
                        "These regions have other ratelimit.region.shares than this one, so global limits may be exceeded until you give all regions the same: "
                                + Text.quote(summary.disagreeing().toString()));
            }
            known = new Known(summary, clock.nowMicros());
        }
    }

    @Override
    public Verdict onVerdict(Verdict verdict) {
        return watcher.onVerdict(verdict);
    }

    /** The details for the health endpoint. */
    public Map<String, Object> details() {
        Map<String, Object> details = new LinkedHashMap<>();
        details.put("sharesStale", isStale());
        details.put("silentRegions", silent());
        details.put("disagreeingRegions", disagreeing());
        return details;
    }

    /** Whether the coordinator or a region has not been heard from lately. */
    public boolean isStale() {
        Known last = known;
        return last == null
                || !last.summary().silent().isEmpty()
                || clock.nowMicros() - last.atMicros() > MicroClock.micros(interval) * Rebalancer.FRESH_INTERVALS;
    }

    /** The regions with no fresh report. */
    private List<String> silent() {
        Known last = known;
        return last == null ? List.of() : last.summary().silent();
    }

    /** The weights of each region that has others than ours. */
    public Map<String, String> disagreeing() {
        Known last = known;
        return last == null ? Map.of() : last.summary().disagreeing();
    }

    @Override
    public LimitBucket lastKnown(String caller, LimitBucket bucket) {
        Known last = known;
        RegionStore.Terms terms = last == null || bucket.share() == null
                ? null
                : last.summary().terms().get(new GlobalBucket(caller, bucket).toString());
        if (last == null || terms == null) {
            return bucket;
        }
        Limit share = clock.nowMicros() - last.atMicros() < terms.loansEndMicros() ? terms.lent() : terms.own();
        return bucket.withSize(share.count(), share.burst());
    }

    @Override
    public void close() {
        nominations.close();
        rounds.close();
    }
}
