package dev.ratelimit.internal.engine;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.RateLimitEvent;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.CounterBucket;
import dev.ratelimit.internal.store.CounterLevel;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.time.ZoneOffset;
import java.util.List;
import java.util.function.Consumer;

/**
 * Finds the events in verdicts: a ban that began, and a threshold that was reached.
 *
 * <p>Any node may see a caller pass 80%. Each that does asks the store's {@link ThresholdMarkers} whether the event is
 * still due.
 *
 * <p>A ban is announced by the node whose request began it. If the queue of events is full then, the node announces the
 * ban at the caller's next request.
 */
public final class EventDetector {
    private static final int MAX_KNOWN_MARKERS = 100_000;

    /** A limit of another size has markers of its own, so that a caller who upgrades is warned again. */
    private record Marker(String caller, String bucketId, long size, int percent) {}

    private record BannedCaller(String caller, String ruleId) {}

    private final BucketAdmin admin;
    private final MicroClock clock;
    private final Consumer<Events.Delivery> events;
    // Spares the store a question on each request above a threshold.
    private final Cache<Marker, Long> quietUntilMicros = Caffeine.newBuilder()
            .maximumSize(MAX_KNOWN_MARKERS)
            .executor(Runnable::run)
            .build();

    // Only digests are kept here, since a caller's own text may be long. The caller's next request brings the text
    // again.
    private final Cache<BannedCaller, Boolean> unannouncedBans = Caffeine.newBuilder()
            .maximumSize(MAX_KNOWN_MARKERS)
            .executor(Runnable::run)
            .build();

    public EventDetector(BucketAdmin admin, MicroClock clock, Consumer<Events.Delivery> events) {
        this.admin = admin;
        this.clock = clock;
        this.events = events;
    }

    void read(Verdict verdict) {
        Claim claim = verdict.claim();
        boolean hasEvents =
                claim.budget().ban() != null || !claim.rule().notifyAt().isEmpty();
        // An event needs the caller's own values, which an operator's block and a remembered refusal may lack.
        if (!hasEvents
                || verdict.source() == Verdict.Source.REMEMBERED
                || claim.caller().parts().isEmpty()) {
            return;
        }
        boolean banned = verdict.ban() != null && takeBanToAnnounce(verdict);
        // A node's own part of a limit says nothing of the whole, so thresholds wait for the store.
        List<Integer> percents = verdict.source() == Verdict.Source.FALLBACK
                ? List.of()
                : claim.rule().notifyAt();
        if (!banned && percents.isEmpty()) {
            return;
        }
        List<LimitQuota> quotas = LimitQuota.of(List.of(verdict)).stream()
                .map(LimitQuota.class::cast)
                .toList();
        for (LimitQuota quota : quotas) {
            CounterLevel level = quota.reading().level();
            for (int percent : percents) {
                if (level.size() > 0 && level.used() * 100 >= percent * level.size()) {
                    if (quota.bucket() instanceof RateBucket rate) {
                        reached(quota, rate, percent);
                    } else if (quota.bucket() instanceof CounterBucket counter) {
                        reached(quota, onceInACycle(counter, level), percent);
                    }
                }
            }
        }
        if (banned) {
            quotas.stream()
                    .filter(LimitQuota::isViolated)
                    .findFirst()
                    .map(quota -> new RateLimitEvent(
                            RateLimitEvent.Type.BANNED, claim.caller().texts(), 0, quota))
                    .ifPresent(
                            event -> events.accept(new BanAnnouncement(event, bannedCaller(claim), unannouncedBans)));
        }
    }

    /** Whether the verdict began the ban, or an earlier event about the ban found the queue full. */
    private boolean takeBanToAnnounce(Verdict verdict) {
        boolean wasDropped = unannouncedBans.asMap().remove(bannedCaller(verdict.claim())) != null;
        return wasDropped || verdict.startedBan();
    }

    private static BannedCaller bannedCaller(Claim claim) {
        return new BannedCaller(claim.caller().digest(), claim.rule().id());
    }

    private record BanAnnouncement(RateLimitEvent event, BannedCaller caller, Cache<BannedCaller, Boolean> unannounced)
            implements Events.Delivery {
        @Override
        public void dropped() {
            unannounced.put(caller, true);
        }
    }

    /**
     * A counter's cycle doesn't follow the calendar, and its end can move. So the marker has the cycle in its name, and
     * lives longer than any cycle.
     */
    private static RateBucket onceInACycle(CounterBucket counter, CounterLevel level) {
        Limit limit = counter.limit();
        return new RateBucket(
                counter.id() + " " + level.cycle(),
                "",
                Bucket.Kind.SLIDING_LOG,
                new Limit(limit.count(), limit.count(), 3 * limit.periodMicros(), 0),
                0,
                ZoneOffset.UTC,
                null);
    }

    @SuppressWarnings("FutureReturnValueIgnored") // If the store doesn't answer, a later request asks again.
    private void reached(LimitQuota quota, RateBucket rate, int percent) {
        Claim claim = quota.verdict().claim();
        Marker marker =
                new Marker(claim.caller().digest(), rate.id(), rate.limit().burst(), percent);
        long now = clock.nowMicros();
        Long quietUntil = quietUntilMicros.getIfPresent(marker);
        if (quietUntil != null && now < quietUntil) {
            return;
        }
        long askAgainMicros = now + Math.min(Limit.SECOND_MICROS, rate.limit().periodMicros());
        quietUntilMicros.put(marker, askAgainMicros);
        ThresholdMarkers markers = new ThresholdMarkers(admin, claim, rate, percent);
        markers.reach().thenAccept(state -> {
            long endsMicros = now + state.lastsMicros();
            quietUntilMicros.put(marker, endsMicros);
            if (state.isUndelivered()) {
                RateLimitEvent event = new RateLimitEvent(
                        RateLimitEvent.Type.THRESHOLD, claim.caller().texts(), percent, quota);
                events.accept(new Announcement(
                        event,
                        markers,
                        state.isFirst(),
                        endsMicros,
                        () -> quietUntilMicros.put(marker, askAgainMicros),
                        clock));
            }
        });
    }

    /** @param askAgain has the caller's next request see whether the event is still due */
    private record Announcement(
            RateLimitEvent event,
            ThresholdMarkers markers,
            boolean isFirst,
            long endsMicros,
            Runnable askAgain,
            MicroClock clock)
            implements Events.Delivery {
        @Override
        public void deliverTo(Events.Listeners listeners) {
            ThresholdMarkers.Turn turn = isCurrent() ? markers.takeTurn() : ThresholdMarkers.Turn.UNKNOWN;
            if (turn == ThresholdMarkers.Turn.TAKEN || (turn == ThresholdMarkers.Turn.UNKNOWN && isFirst)) {
                if (listeners.tell(event) && isCurrent()) {
                    markers.noteDelivered();
                } else if (turn == ThresholdMarkers.Turn.TAKEN) {
                    markers.giveUpTurn();
                }
            } else if (turn != ThresholdMarkers.Turn.DELIVERED) {
                askAgain.run();
            }
        }

        /** Whether the markers still belong to this event. After their period they belong to the next one. */
        private boolean isCurrent() {
            return clock.nowMicros() < endsMicros;
        }

        @Override
        public void dropped() {
            askAgain.run();
        }
    }
}
