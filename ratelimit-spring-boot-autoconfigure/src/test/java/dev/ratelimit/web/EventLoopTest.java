package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.LimitResolver;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import reactor.blockhound.BlockHound;
import reactor.core.publisher.Mono;

/** BlockHound changes its whole JVM, so the application runs in one of its own. */
@Tag("tools")
class EventLoopTest {
    private static final Queue<String> BLOCKED = new ConcurrentLinkedQueue<>();

    @Test
    void nothingBlocksAnEventLoopWithRedisHealthyFrozenOrDead() throws IOException {
        Process jvm = new ProcessBuilder(
                        Jvm.java(),
                        "-XX:+AllowRedefinitionToAddDeleteMethods",
                        "-cp",
                        Jvm.classpath(),
                        EventLoopTest.class.getName())
                .redirectErrorStream(true)
                .start();
        try {
            assertThat(Jvm.answer(jvm)).as("a handler that sleeps is caught").contains("sleep");
            for (String state : List.of("first", "healthy", "frozen", "dead")) {
                assertThat(Jvm.answer(jvm)).isEqualTo(state + " [200, 429] []");
            }
        } finally {
            jvm.destroy();
        }
    }

    @RestController
    static class More {
        private final RateLimiter limiter;

        More(RateLimiter limiter) {
            this.limiter = limiter;
        }

        @GetMapping("/sleep")
        public String sleep() throws InterruptedException {
            Thread.sleep(1);
            return "slept";
        }

        @GetMapping("/code")
        public Mono<String> code() {
            return Mono.fromFuture(() -> limiter.attempt("work").key("k").acquireAsync())
                    .map(Object::toString);
        }
    }

    public static void main(String[] arguments) {
        BlockHound.builder()
                .loadIntegrations()
                // BlockHound allows the moment's lock on the way into these queues of the JDK's, but not on the way
                // out.
                .allowBlockingCallsInside("java.util.concurrent.ScheduledThreadPoolExecutor$DelayedWorkQueue", "remove")
                .blockingMethodCallback(method -> BLOCKED.add(method + " "
                        + Stream.of(new Throwable().getStackTrace())
                                .skip(3)
                                .limit(25)
                                .toList()))
                .install();
        Duration slow = Duration.ofMillis(1);
        try (RedisProcess redis = new RedisProcess().start();
                Node node = StacksTest.application(Node.withRules(StacksTest.RULES + """
                        resolved: {match: /resolved, key: "bean:tenant", limit: 1/day, ban: 1s, notify-at: 100%}
                        paced: {match: /paced, key: global, limit: [50/s, 2 concurrent], algorithm: leaky-bucket}
                        """), Server.NETTY)
                        .redis(redis.url())
                        .with(More.class)
                        .set("ratelimit.timeout=200ms")
                        .bean("limits", LimitResolver.class, request -> {
                            Waits.sleep(slow);
                            return null;
                        })
                        .bean("tenant", ReactiveKeyResolver.class, exchange -> {
                            Waits.sleep(slow);
                            return Mono.just("tenant");
                        })
                        .web()) {
            BLOCKED.clear();
            node.get("/sleep");
            Jvm.tell(BLOCKED);
            BLOCKED.clear();
            // Alone at first, since Spring locks while it fills a cache.
            exercise("first", 1, node);
            exercise("healthy", 4, node);
            redis.freeze();
            exercise("frozen", 4, node);
            redis.thaw();
            Waits.until("Redis is back", () -> !node.isDegraded());
            redis.kill();
            exercise("dead", 4, node);
        }
    }

    private static void exercise(String state, int threads, Node node) {
        List<String> paths = List.of(
                "/annotated/plain",
                "/annotated/future",
                "/annotated/mono",
                "/annotated/flux",
                "/loop/mono?times=2",
                "/cached",
                "/metered/flux",
                "/patient",
                "/user",
                "/org",
                "/address",
                "/orders/1",
                "/form?user=a",
                "/resolved",
                "/paced",
                "/code",
                "/actuator/health",
                "/actuator/ratelimit");
        List<Integer> statuses = Parallel.map(
                threads,
                6 * paths.size(),
                i -> node.get(
                                paths.get(i / 6),
                                "K",
                                state + i / 6,
                                "Origin",
                                StackSecurity.ORIGIN,
                                "Authorization",
                                Http.basic(state, "right"))
                        .status());
        Jvm.tell(state + " " + new TreeSet<>(statuses) + " " + BLOCKED);
    }
}
