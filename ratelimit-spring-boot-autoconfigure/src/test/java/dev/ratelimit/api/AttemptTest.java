package dev.ratelimit.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Attempt;
import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.api.EngineRateLimiter;
import dev.ratelimit.internal.engine.VerdictView;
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
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class AttemptTest {
    private static long left(Decision decision) {
        return decision.getQuotas().get(0).getRemaining();
    }

    @ParameterizedTest
    @EnumSource
    void isImmutableAndSharesBucketsWithTryAcquire(StoreKind store) {
        try (Node node = store.withRules("r: {limit: 10/day}").plain()) {
            Attempt attempt = node.limiter().attempt("r").key("k");
            assertThat(left(attempt.cost(3).acquire())).isEqualTo(7);
            assertThat(left(attempt.acquireAsync().join())).isEqualTo(6);
            assertThat(left(node.limiter().tryAcquire("r", "k"))).isEqualTo(5);
            assertThat(left(attempt.key("other").acquire())).isEqualTo(9);
            assertThatThrownBy(() -> attempt.cost(-1)).isInstanceOf(IllegalArgumentException.class);
            assertThatThrownBy(node.limiter().attempt("typo").acquireAsync()::join)
                    .hasMessageContaining("no rule named 'typo'");
        }
    }

    @Test
    void worksOnALimiterThatHasOnlyTryAcquire() {
        List<String> asked = new ArrayList<>();
        RateLimiter own = (rule, key, cost) -> {
            asked.add(rule + " " + key + " " + cost);
            return VerdictView.FREE;
        };
        own.attempt("r").key("k").cost(4).acquireAsync().join();
        own.attempt("r").acquire();
        assertThat(asked).containsExactly("r k 4", "r null 1");
    }

    @Test
    void twoNodesServeExactlyTheLimitHalfOfItAsynchronously() {
        NodeBuilder builder = StoreKind.REDIS.withRules("r: {limit: 500/day}").clock(new TestClock());
        try (Node first = builder.plain();
                Node second = builder.plain()) {
            List<CompletableFuture<Decision>> decisions = Parallel.map(64, 3000, i -> {
                Attempt attempt =
                        (i % 2 == 0 ? first : second).limiter().attempt("r").key("k");
                return i / 2 % 2 == 0 ? attempt.acquireAsync() : CompletableFuture.completedFuture(attempt.acquire());
            });
            assertThat(decisions)
                    .filteredOn(decision -> decision.join().isAllowed())
                    .hasSize(500);
            assertThat(first.count("ratelimit.fallbacks") + second.count("ratelimit.fallbacks"))
                    .isZero();
        }
    }

    @Test
    void aLocalAnswerIsCompleteAtOnce() {
        try (Node node = StoreKind.MEMORY.withRules("r: {limit: 1/day}").plain()) {
            assertThat(node.limiter().attempt("r").acquireAsync()).isCompleted();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"lettuce", "jedis"})
    void noThreadWaitsACallbackMayBlockAndCancellingGivesBack(String client) {
        try (RedisProcess redis = new RedisProcess().start();
                Node node = Node.withRules("r: {limit: [10/day, 5 concurrent]}")
                        .set(
                                "spring.data.redis.url=" + redis.url(),
                                "spring.data.redis.client-type=" + client,
                                "spring.data.redis.timeout=1m")
                        .plain()) {
            Attempt attempt = node.limiter().attempt("r").key("k");
            redis.freeze();
            CompletableFuture<Decision> cancelled = attempt.cost(4).acquireAsync();
            List<Decision> held = new CopyOnWriteArrayList<>();
            CompletableFuture<String> callback = attempt.acquireAsync()
                    .thenApply(decision -> held.addAll(List.of(decision, attempt.acquire())) + " "
                            + Thread.currentThread().getName());
            assertThat(cancelled.cancel(false)).isTrue();
            assertThat(callback).isNotDone();
            redis.thaw();
            assertThat(callback)
                    .succeedsWithin(Duration.ofSeconds(15))
                    .asString()
                    .startsWith("true ratelimit-callback");
            Waits.until(
                    "only the two that were wanted are charged",
                    () -> node.left("r", "key=k").equals(List.of(8L, 3L)));
            assertThat(held).allMatch(Decision::isAllowed);
        }
    }

    @Test
    void cancellingLeavesTheWaitingRoom() {
        try (Node node = StoreKind.MEMORY
                .withRules("r: {limit: 1/min, algorithm: leaky-bucket, max-wait: 10m}")
                .set("ratelimit.max-waiting=1")
                .clock(new TestClock())
                .plain()) {
            Attempt attempt = node.limiter().attempt("r").key("k");
            attempt.acquire();
            CompletableFuture<Decision> waiting = attempt.acquireAsync();
            assertThat(attempt.acquire().getRetryAfter()).contains(Duration.ofMinutes(2));
            waiting.cancel(false);
            CompletableFuture<Decision> next = attempt.acquireAsync();
            assertThat(next).isNotDone();
            assertThat(attempt.acquire().getRetryAfter()).contains(Duration.ofMinutes(2));
            node.close();
            assertThat(next.join().isAllowed()).as("a shutdown ends the wait").isFalse();
        }
    }

    @Test
    void pastTheBoundOnPendingDecisionsThePolicyDecidesAtOnce() {
        try (RedisProcess redis = new RedisProcess().start();
                Node node = Node.withRules("r: {limit: 1000000/day, on-failure: closed}")
                        .redis(redis.url())
                        .set("ratelimit.timeout=1m")
                        .plain()) {
            Attempt attempt = node.limiter().attempt("r").key("k");
            redis.freeze();
            List<CompletableFuture<Decision>> pending = Stream.generate(attempt::acquireAsync)
                    .limit(EngineRateLimiter.MAX_PENDING)
                    .toList();
            assertThat(pending.stream().filter(CompletableFuture::isDone)).isEmpty();
            assertThat(attempt.acquireAsync()).isCompletedWithValueMatching(Decision::isUnavailable);
            redis.thaw();
            assertThat(pending.stream().filter(decision -> !decision.join().isAllowed()))
                    .isEmpty();
        }
    }
}
