package dev.ratelimit.api;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimitEvent;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.context.ApplicationListener;
import org.springframework.context.event.ContextClosedEvent;

class EventsTest {
    private final BlockingQueue<String> heard = new LinkedBlockingQueue<>();
    private final TestClock clock = new TestClock();

    class Listener implements ApplicationListener<RateLimitEvent> {
        @Override
        public void onApplicationEvent(RateLimitEvent event) {
            assertThat(Thread.currentThread().getName()).startsWith("ratelimit-events");
            heard.add(Stream.of(event.getType(), event.getRule(), event.getKeyParts(), event.getPercent())
                    .map(String::valueOf)
                    .collect(Collectors.joining(" ")));
            throw new IllegalStateException("A listener that fails stops no later event");
        }
    }

    private NodeBuilder listening(NodeBuilder builder) {
        return builder.clock(clock).bean("listener", Listener.class, new Listener());
    }

    private List<String> next(int count) {
        List<String> events = new ArrayList<>();
        Waits.until(count + " events have come", () -> {
            heard.drainTo(events);
            return events.size() >= count;
        });
        return events;
    }

    @ParameterizedTest
    @EnumSource(StoreKind.class)
    void eachThresholdAndEachBanIsToldOnceInAPeriod(StoreKind store) {
        try (Node node = listening(store.withRules("""
                month: {limit: 10/month, algorithm: fixed-window, notify-at: "100 %, 80%"}
                tokens: {limit: 100/day, notify-at: [50%]}
                banning: {limit: 1/day, ban: 1h}
                """)).plain()) {
            node.served(15, "month", "acme");
            assertThat(next(2)).containsExactly("THRESHOLD month [acme] 80", "THRESHOLD month [acme] 100");
            node.served(5, "banning", "mallory");
            assertThat(next(1)).containsExactly("BANNED banning [mallory] 0");

            node.limiter().tryAcquire("tokens", "acme", 1).settle(60);
            assertThat(next(1)).as("debt counts too").containsExactly("THRESHOLD tokens [acme] 50");
            clock.advance(Duration.ofHours(12));
            node.served(60, "tokens", "acme");

            clock.advance(Duration.ofDays(25));
            node.served(8, "month", "acme");
            assertThat(next(1)).containsExactly("THRESHOLD month [acme] 80");
        }
    }

    @Test
    void twoNodesThatRaceTellEachThresholdOnceAndOtherRulesStoreNothingMore() {
        try (RedisProcess redis = new RedisProcess().start()) {
            NodeBuilder builder =
                    listening(Node.withRules("r: {limit: 10/day, notify-at: [80%, 100%]}\nplain: {limit: 10/day}")
                            .redis(redis.url()));
            try (Node one = builder.plain();
                    Node other = builder.plain()) {
                one.served(12, "plain", "k");
                assertThat(redis.cli().keys("rl1:{????????????????}*")).hasSize(1);

                Parallel.map(16, 50 * 16, i -> (i % 2 == 0 ? one : other).served(1, "r", "caller" + i / 16));
                List<String> events = next(100);
                for (Node node : List.of(one, other)) {
                    node.limiter().tryAcquire("r", "last" + node.hashCode(), 8);
                    assertThat(next(1)).singleElement().asString().contains("last");
                }
                assertThat(events).hasSize(100).doesNotHaveDuplicates();
            }
        }
    }

    @Test
    void anOutageIsToldAndItsThresholdsWaitForRedis() {
        try (RedisProcess redis = new RedisProcess();
                Node node = listening(Node.withRules("r: {limit: 2/day, notify-at: 50%, ban: 1h}")
                                .redis(redis.url()))
                        .plain()) {
            node.served(5, "r", "a");
            assertThat(next(2)).containsExactly("DEGRADED null [] 0", "BANNED r [a] 0");
            redis.start();
            assertThat(next(1)).containsExactly("RECOVERED null [] 0");
            node.served(1, "r", "a");
            assertThat(next(1)).containsExactly("THRESHOLD r [a] 50");
        }
    }

    @Test
    void aStuckListenerHoldsUpNoRequest() {
        CompletableFuture<Boolean> stuck = new CompletableFuture<>();
        try (Node node =
                StoreKind.MEMORY.withRules("r: {limit: 1/day, notify-at: 100%}").plain()) {
            node.context().addApplicationListener(event -> {
                if (event instanceof RateLimitEvent) {
                    stuck.join();
                }
            });
            assertThat(IntStream.range(0, 12_000).filter(i -> node.served(1, "r", "caller" + i) == 1))
                    .hasSize(12_000);
            stuck.complete(true);
        } finally {
            stuck.complete(true);
        }
    }

    @Test
    void aStopWaitsForTheEventsThatAreQueued() {
        CompletableFuture<Boolean> closing = new CompletableFuture<>();
        try (Node node =
                StoreKind.REDIS.withRules("r: {limit: 1/day, notify-at: 100%}").plain()) {
            node.context().addApplicationListener(event -> {
                if (event instanceof ContextClosedEvent) {
                    closing.complete(true);
                } else if (event instanceof RateLimitEvent told && closing.join()) {
                    heard.add(told.getKeyParts().get(0));
                }
            });
            IntStream.range(0, 200).forEach(i -> node.served(1, "r", "caller" + i));
            // Its reply follows those of the markers.
            node.limiter().attempt("r").key("last").peek();
        }
        assertThat(heard).hasSize(200).doesNotHaveDuplicates();
    }

    @ParameterizedTest
    @CsvSource({"REDIS, false", "REDIS, true", "POSTGRES, false", "POSTGRES, true"})
    void anotherNodeTakesOverWhatANodeNeverDelivered(StoreKind store, boolean billed) {
        String rule = "r" + UUID.randomUUID();
        NodeBuilder builder = store.withRules(
                        rule + ": {key: user, limit: 10/month, algorithm: fixed-window, notify-at: 50%, billed: "
                                + billed + "}")
                .clock(clock);
        CompletableFuture<Boolean> began = new CompletableFuture<>();
        CompletableFuture<Boolean> stuck = new CompletableFuture<>();
        try (Node frozen = builder.plain();
                Node other = builder.plain()) {
            frozen.context().addApplicationListener(event -> {
                if (event instanceof RateLimitEvent && began.complete(true)) {
                    stuck.join();
                }
            });
            other.context().addApplicationListener(new Listener());
            try {
                frozen.served(6, rule, "in-listener");
                began.join();
                frozen.served(6, rule, "queued");

                other.served(1, rule, "in-listener");
                other.served(1, rule, "queued");
                assertThat(next(1)).containsExactly("THRESHOLD " + rule + " [queued] 50");

                clock.advance(Duration.ofSeconds(61));
                other.served(1, rule, "queued");
                other.served(1, rule, "in-listener");
                assertThat(next(1)).containsExactly("THRESHOLD " + rule + " [in-listener] 50");
            } finally {
                stuck.complete(true);
            }
        }
        assertThat(heard).isEmpty();
    }

    @Test
    void aListenerThatAStopCutsOffLeavesItsEventToTheNextNode() {
        NodeBuilder builder = StoreKind.REDIS
                .withRules("r: {limit: 10/day, notify-at: 50%}")
                .clock(clock)
                .set("spring.lifecycle.timeout-per-shutdown-phase=1s");
        CompletableFuture<Boolean> began = new CompletableFuture<>();
        try (Node stopping = builder.plain()) {
            stopping.context().addApplicationListener(event -> {
                while (event instanceof RateLimitEvent
                        && !Thread.currentThread().isInterrupted()) {
                    began.complete(true);
                    LockSupport.park();
                }
            });
            stopping.served(6, "r", "acme");
            began.join();
        }
        try (Node next =
                builder.bean("listener", Listener.class, new Listener()).plain()) {
            next.served(1, "r", "acme");
            assertThat(next(1)).containsExactly("THRESHOLD r [acme] 50");
        }
    }
}
