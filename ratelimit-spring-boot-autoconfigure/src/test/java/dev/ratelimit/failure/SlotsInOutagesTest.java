package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.engine.SlotRenewer;
import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Ports;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** The clock stands still unless a test moves it, so no slot is freed merely by lapsing. */
class SlotsInOutagesTest {
    private final TestClock clock = new TestClock();

    @AutoClose
    private final RedisProcess redis = new RedisProcess().start();

    @AutoClose
    private final FaultyLink link = new FaultyLink(redis.port());

    private final NodeBuilder builder = Node.withRules("{r: {limit: 3 concurrent}, wide: {limit: 4000 concurrent}}")
            .clock(clock)
            .set("ratelimit.instances=1");

    private Node throughLink() {
        return builder.redis(link.url()).set("ratelimit.timeout=1s").plain();
    }

    private Node direct() {
        return builder.redis(redis.url()).set("ratelimit.timeout=20s").plain();
    }

    private static void awaitFree(Node observer, long slots) {
        Waits.until(slots + " are free", () -> observer.left("r", "key=k").get(0) == slots);
    }

    @Test
    void aLostReleaseIsSentAgain() {
        try (Node node = throughLink();
                Node observer = direct()) {
            Decision running = node.limiter().tryAcquire("r", "k");
            link.leadTo(Ports.free());
            link.cut();
            running.close();
            assertThat(observer.left("r", "key=k")).containsExactly(2L);
            link.leadTo(redis.port());
            awaitFree(observer, 3);
        }
    }

    @Test
    void anAcquisitionThatLandsUnansweredIsUndone() {
        try (Node node = throughLink();
                Node observer = direct()) {
            link.dropReplies(true);
            CompletableFuture<Decision> unanswered =
                    node.limiter().attempt("r").key("k").acquireAsync();
            awaitFree(observer, 2);
            unanswered.join().close();
            link.dropReplies(false);
            awaitFree(observer, 3);
        }
    }

    @Test
    void runningWorkCountsDuringAnOutageAndAfterIt() {
        try (Node node = throughLink();
                Node observer = direct()) {
            List<Decision> running = new ArrayList<>(
                    List.of(node.limiter().tryAcquire("r", "k"), node.limiter().tryAcquire("r", "k")));
            redis.kill();
            running.add(node.limiter().tryAcquire("r", "k"));
            assertThat(running).allMatch(Decision::isAllowed);
            assertThat(node.limiter().tryAcquire("r", "k").getRetryAfter()).isPresent();

            // It comes back empty.
            redis.start();
            Waits.until("the observer has recovered", () -> catchThrowable(() -> observer.left("r", "key=k")) == null);
            awaitFree(observer, 0);
            running.forEach(Decision::close);
            awaitFree(observer, 3);
        }
    }

    @Test
    void twelveThousandAreAllRenewed() {
        try (Node node = direct()) {
            List<Decision> running = IntStream.range(0, 12_000)
                    .mapToObj(i ->
                            node.limiter().attempt("wide").key("k" + i % 12).acquireAsync())
                    .toList()
                    .stream()
                    .map(CompletableFuture::join)
                    .toList();
            clock.advanceMillis(10_000);
            node.bean(SlotRenewer.class).renew();
            clock.advanceMillis(10_000);
            assertThat(IntStream.range(0, 12)
                            .mapToObj(i -> node.left("wide", "key=k" + i).get(0)))
                    .containsOnly(3000L);
            assertThat(running).allMatch(Decision::isAllowed);
        }
    }
}
