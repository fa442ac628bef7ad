package dev.ratelimit.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimitEvent;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.memory.MemoryStore;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.BanBucket;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.RuleCounts;
import dev.ratelimit.internal.store.Stores;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A ban is announced also when the listeners are far behind. They are held back here by not being ready yet. */
class BanEventsTest {
    private static final int ROOM = 10_000;
    private static final Duration PATIENCE = Duration.ofSeconds(30);

    private final MicroClock clock = () -> 1_000 * Limit.DAY_MICROS;
    private final MemoryStore store = new MemoryStore(clock, Verdict.Source.MEMORY);
    private final List<String> banned = Collections.synchronizedList(new ArrayList<>());
    private final Semaphore heard = new Semaphore(0);
    private final Events events = new Events(event -> {
        if (event.getType() == RateLimitEvent.Type.BANNED) {
            banned.addAll(event.getKeyParts());
        }
        heard.release();
    });
    private final EventDetector detector = new EventDetector(new BucketAdmin(new Stores(store)), clock, events::offer);
    private final Budget budget = Budget.of(
            Rule.inline("api", "api", List.of(new Limit(1, 1, Limit.DAY_MICROS, 0)), FailurePolicy.LOCAL),
            List.of(LimitBucket.of(
                    "rate", "api", Bucket.Kind.TOKEN_BUCKET, new Limit(1, 1, Limit.DAY_MICROS, 0), 0, ZoneOffset.UTC)),
            new BanBucket("ban", Limit.DAY_MICROS),
            false,
            new RuleCounts(),
            List.of());

    @AfterEach
    void stop() {
        events.close();
    }

    @Test
    void eventsOfAnotherTypeLeaveRoomForABan() {
        for (int i = 0; i < 2 * ROOM; i++) {
            events.accept(new RateLimitEvent(RateLimitEvent.Type.THRESHOLD, List.of("customer"), 80, null));
        }
        call("mallory", 2);
        events.listenersAreReady();
        events.drain(PATIENCE);

        assertThat(banned).containsExactly("mallory");
        assertThat(heard.availablePermits()).isEqualTo(ROOM + 1);
    }

    @Test
    void aBanThatFoundNoRoomIsAnnouncedOnceAtTheCallersNextRequest() throws InterruptedException {
        for (int i = 0; i < ROOM; i++) {
            call("stranger" + i, 2);
        }
        call("mallory", 5);
        events.listenersAreReady();
        assertThat(heard.tryAcquire(ROOM, PATIENCE.toSeconds(), TimeUnit.SECONDS))
                .isTrue();
        assertThat(banned).hasSize(ROOM).doesNotContain("mallory");

        call("mallory", 5);
        call("stranger0", 5);
        events.drain(PATIENCE);

        assertThat(banned.subList(ROOM, banned.size())).containsExactly("mallory");
    }

    private void call(String caller, int times) {
        Claim claim = new Claim(budget, Callers.uncached("").of(Callers.given(caller)), 1, false);
        for (int i = 0; i < times; i++) {
            detector.read(store.decideAlone(List.of(claim)).get(0));
        }
    }
}
