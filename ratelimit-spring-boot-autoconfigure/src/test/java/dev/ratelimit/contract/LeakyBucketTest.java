package dev.ratelimit.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Real time is the subject here. The stores' clock stands still, so only lower bounds on the waits are checked. */
class LeakyBucketTest {
    @Test
    void twoNodesKeepOnePace() {
        NodeBuilder builder = StoreKind.REDIS
                .withRules("r: {limit: 10/s, algorithm: leaky-bucket, max-wait: 500ms}")
                .clock(new TestClock());
        try (Node first = builder.plain();
                Node second = builder.plain()) {
            long start = System.nanoTime();
            List<Long> servedAtMillis = Parallel.map(
                            10,
                            10,
                            i -> (i % 2 == 0 ? first : second).served(1, "r", "k") == 1
                                    ? (System.nanoTime() - start) / 1_000_000
                                    : -1)
                    .stream()
                    .filter(millis -> millis >= 0)
                    .sorted()
                    .toList();
            assertThat(servedAtMillis).hasSize(6);
            IntStream.range(0, 6)
                    .forEach(turn -> assertThat(servedAtMillis.get(turn)).isGreaterThanOrEqualTo(100L * turn));
        }
    }

    @Test
    void oneCallerCannotFillTheWaitingRoom() throws InterruptedException {
        try (Node node = Node.withRules("r: {limit: 1/min, algorithm: leaky-bucket, max-wait: 10m}")
                .set("ratelimit.max-waiting=4")
                .clock(new TestClock())
                .plain()) {
            List<Thread> waiting = new ArrayList<>();
            Consumer<String> queue = key -> {
                Thread thread = new Thread(() -> node.served(1, "r", key));
                waiting.add(thread);
                thread.start();
                Waits.until("it waits", () -> thread.getState() == Thread.State.WAITING);
            };
            Stream.of("greedy", "other", "third").forEach(key -> node.served(1, "r", key));
            Stream.of("greedy", "greedy").forEach(queue);
            assertThat(node.limiter().tryAcquire("r", "greedy").getRetryAfter()).contains(Duration.ofMinutes(3));
            assertThat(node.limiter().tryAcquire("r", "greedy").getRetryAfter())
                    .as("the refusal cost nothing")
                    .contains(Duration.ofMinutes(3));
            Stream.of("other", "other").forEach(queue);
            queue.accept("third");
            Waits.until(
                    "the latest of those who hold the most has left",
                    () -> !waiting.get(3).isAlive());
            assertThat(node.served(1, "r", "other")).as("the room is full").isZero();
            for (Thread thread : waiting) {
                thread.interrupt();
                thread.join();
            }
        }
    }
}
