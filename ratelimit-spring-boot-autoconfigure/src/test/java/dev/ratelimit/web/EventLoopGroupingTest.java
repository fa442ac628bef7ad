package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.origin.EventLoopGrouping;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

class EventLoopGroupingTest {
    private static final Duration TIMEOUT = Duration.ofSeconds(1);

    @AutoClose
    private final RedisProcess redis = new RedisProcess().start();

    @AutoClose("dispose")
    private final Scheduler loop = Schedulers.newSingle("loop");

    private <T> T onLoop(Supplier<T> work) {
        return Mono.fromSupplier(work).subscribeOn(loop).block();
    }

    /** Real time is the subject of the stall. */
    @Test
    void aBurstSharesOneCallAndALoopThatStallsCausesNoTimeout() {
        try (Node node = Node.withRules("r: {limit: 10/day}")
                .redis(redis.url())
                .set("ratelimit.timeout=" + TIMEOUT)
                .plain()) {
            List<Runnable> afterReading = new CopyOnWriteArrayList<>();
            List<CompletableFuture<Decision>> decisions = onLoop(() -> IntStream.range(0, 12)
                    .mapToObj(request -> EventLoopGrouping.gather(
                            afterReading::add,
                            () -> node.limiter().attempt("r").key("a").acquireAsync()))
                    .toList());
            Waits.sleep(TIMEOUT.multipliedBy(2));
            assertThat(decisions).noneMatch(CompletableFuture::isDone);
            assertThat(afterReading).hasSize(1);

            double readsBefore = redis.cli().info("cmdstat_mget:calls=");
            loop.schedule(afterReading.get(0));
            assertThat(decisions.stream().map(CompletableFuture::join))
                    .noneMatch(Decision::isApproximate)
                    .filteredOn(Decision::isAllowed)
                    .hasSize(10);
            // One more if a probe of the idle server came between.
            assertThat(redis.cli().info("cmdstat_mget:calls=") - readsBefore).isBetween(1.0, 2.0);
        }
    }
}
