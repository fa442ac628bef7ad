package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.NodeProcess;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Stops the application's whole process, as a garbage collection does. Redis is well throughout. */
@Tag("tools")
class PauseTest {
    // Long enough that a busy machine doesn't really keep Redis from answering.
    private static final int TIMEOUT_MILLIS = Integer.getInteger("pause.timeout", 500);
    private static final int PAUSES = Integer.getInteger("pause.count", 12);

    @Test
    void ourOwnPauseIsNotBlamedOnRedis() throws IOException {
        try (RedisProcess redis = new RedisProcess().start();
                NodeProcess node = NodeProcess.start(
                        Jvm.classpath(),
                        "r: {match: /a, limit: 1000000/366d, algorithm: sliding-window, on-failure: closed}",
                        "ratelimit.redis.url=" + redis.url(),
                        "ratelimit.timeout=" + TIMEOUT_MILLIS + "ms")) {
            Waits.until("it is connected", () -> node.get("/a").status() == 200);
            AtomicBoolean done = new AtomicBoolean();
            CompletableFuture<List<Set<Integer>>> statuses = CompletableFuture.supplyAsync(() -> Parallel.map(
                    16,
                    16,
                    thread -> Stream.generate(() -> node.get("/a").status())
                            .takeWhile(status -> !done.get())
                            .collect(Collectors.toSet())));
            try {
                for (int i = 0; i < PAUSES; i++) {
                    Waits.sleep(Duration.ofMillis(200));
                    node.pause(Duration.ofMillis(TIMEOUT_MILLIS * 13L / 10));
                }
                Waits.sleep(Duration.ofMillis(200));
            } finally {
                done.set(true);
            }
            assertThat(statuses.join()).containsOnly(Set.of(200));
        }
    }
}
