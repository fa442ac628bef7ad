package dev.ratelimit.api;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Attempt;
import dev.ratelimit.Decision;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** A callback that blocks holds up no decision but its own. */
class SlowCallbacksTest {
    private static final int CORES = Math.max(2, Runtime.getRuntime().availableProcessors());
    private static final int CALLBACKS = 4 * CORES;

    // Not a future, because a fork-join pool makes up for a thread that joins one.
    private final Semaphore gate = new Semaphore(0);

    @Test
    void anAnswerFromRedisComesWhileOtherCallbacksBlock() {
        try (RedisProcess redis = new RedisProcess().start();
                Node node =
                        Node.withRules("r: {limit: 5/day}").redis(redis.url()).plain()) {
            Attempt attempt = node.limiter().attempt("r");
            attempt.key("first").acquire();
            // So that no decision is made before it has its callback.
            redis.freeze();
            List<CompletableFuture<Void>> blocked = block(attempt);
            redis.thaw();

            assertDecidedMeanwhile(blocked, () -> attempt.key("other").acquireAsync());
        }
    }

    @Test
    void aTurnComesWhileOtherCallbacksBlock() {
        try (Node node = StoreKind.MEMORY
                .withRules("r: {limit: 1 concurrent, max-wait: 5m}")
                .set("ratelimit.max-waiting=" + 4 * CALLBACKS)
                .plain()) {
            Attempt attempt = node.limiter().attempt("r");
            List<Decision> running = IntStream.range(0, CALLBACKS)
                    .mapToObj(i -> attempt.key("caller" + i).acquire())
                    .toList();
            List<CompletableFuture<Void>> blocked = block(attempt);
            running.forEach(Decision::close);

            assertDecidedMeanwhile(blocked, () -> {
                try (Decision ahead = attempt.key("other").acquire()) {
                    assertThat(ahead.isAllowed()).isTrue();
                    return attempt.key("other").acquireAsync();
                }
            });
        }
    }

    private List<CompletableFuture<Void>> block(Attempt attempt) {
        return IntStream.range(0, CALLBACKS)
                .mapToObj(i -> attempt.key("caller" + i).acquireAsync().thenRun(gate::acquireUninterruptibly))
                .toList();
    }

    private void assertDecidedMeanwhile(
            List<CompletableFuture<Void>> blocked, Supplier<CompletableFuture<Decision>> other) {
        try {
            Waits.until("a callback blocks for each core", () -> gate.getQueueLength() >= CORES);
            assertThat(other.get().thenApply(decision -> decision.isAllowed() && !decision.isApproximate()))
                    .as("another decision")
                    .succeedsWithin(Duration.ofSeconds(20))
                    .isEqualTo(true);
            Waits.until("every callback has had its decision", () -> gate.getQueueLength() == CALLBACKS);
        } finally {
            gate.release(CALLBACKS);
        }
        blocked.forEach(CompletableFuture::join);
    }
}
