package dev.ratelimit.aspect;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;
import reactor.core.Disposable;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Methods that return a Mono or a Flux, outside any web request. */
@ParameterizedClass
@EnumSource(StoreKind.class)
class StreamsTest {
    private static Node node;
    private static Service service;

    private final String key = UUID.randomUUID().toString();

    StreamsTest(StoreKind store) {}

    static class Service {
        static final AtomicInteger BODIES = new AtomicInteger();

        @RateLimited(value = "calls", key = "#key")
        public Mono<String> thread(String key) {
            BODIES.incrementAndGet();
            return Mono.just(Thread.currentThread().getName());
        }

        @RateLimited(value = "slot", key = "#key")
        public Mono<String> inSlot(String key, Mono<String> work) {
            return work;
        }

        @RateLimited(value = "tokens", key = "#key", cost = "50", settle = "#sent.get()")
        public Flux<Integer> metered(String key, Flux<Integer> work, AtomicInteger sent) {
            return work.doOnNext(each -> sent.incrementAndGet());
        }

        @RateLimited(value = "tokens", key = "#key", cost = "50", settle = "#result")
        public Mono<Integer> single(String key, Mono<Integer> work) {
            return work;
        }

        @RateLimited(value = "slots", key = "#key")
        public Flux<byte[]> endless(String key, byte[] ballast) {
            return Flux.just(ballast).concatWith(Flux.never());
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(StoreKind store) {
        node = store.withRules("""
                calls: {limit: 3/day}
                tokens: {limit: 100/day}
                slot: {limit: 1 concurrent}
                slots: {limit: 5000 concurrent}
                """).clock(new TestClock()).with(Service.class).plain();
        service = node.bean(Service.class);
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        node.close();
    }

    private long left(String rule) {
        return node.left(rule, "key=" + key).get(0);
    }

    @Test
    void eachSubscriptionPaysAndOnlyThenTheBodyRunsOnTheKindOfThreadThatSubscribed() {
        Service.BODIES.set(0);
        Mono<String> call = service.thread(key);
        assertThat(List.of(left("calls"), (long) Service.BODIES.get())).containsExactly(3L, 0L);

        assertThat(call.subscribeOn(Schedulers.parallel()).block()).startsWith("parallel");
        assertThat(call.subscribeOn(Schedulers.boundedElastic()).block()).startsWith("boundedElastic");
        assertThatThrownBy(() -> call.repeat(1).blockLast()).isInstanceOf(RateLimitExceededException.class);
        assertThat(Service.BODIES).hasValue(3);
    }

    @Test
    void aSlotIsFreeForTheNextSubscriptionHoweverThisOneEnds() {
        assertThat(service.inSlot(key, Mono.just("a")).repeat(20).count().block())
                .isEqualTo(21);
        assertThat(service.inSlot(key, Mono.empty()).repeat(20).count().block()).isZero();
        assertThatThrownBy(() -> service.inSlot(key, Mono.error(new ArithmeticException()))
                        .retry(20)
                        .block())
                .isInstanceOf(ArithmeticException.class);

        Disposable running = service.inSlot(key, Mono.never()).subscribe();
        Waits.until("it runs", () -> left("slot") == 0);
        running.dispose();
        Waits.until("the slot is free", () -> left("slot") == 1);
    }

    @Test
    void aStreamThatIsCutShortSettlesForWhatItUsed() {
        service.metered(key, Flux.range(0, 100), new AtomicInteger()).take(7).blockLast();
        Waits.until("it is settled", () -> left("tokens") == 93);
        service.metered(key, Flux.range(0, 3).concatWith(Flux.error(new ArithmeticException())), new AtomicInteger())
                .onErrorComplete()
                .blockLast();
        assertThat(left("tokens")).isEqualTo(90);
    }

    @Test
    void aSingleValueSettlesByItselfAndAFailureKeepsItsEstimate() {
        service.single(key, Mono.just(5).delayElement(Duration.ofMillis(1))).block();
        assertThat(left("tokens")).isEqualTo(95);
        service.single(key, Mono.error(new ArithmeticException()))
                .onErrorComplete()
                .block();
        assertThat(left("tokens")).isEqualTo(45);
    }

    @Test
    void tenThousandCancelledStreamsLeaveNoSlotAndNoHeapBehind() {
        List<WeakReference<byte[]>> ballasts = new ArrayList<>();
        for (int i = 0; i < 10_000; i++) {
            byte[] ballast = new byte[100];
            ballasts.add(new WeakReference<>(ballast));
            // On Redis, those that are cancelled at once are still waiting for their decision.
            if (i % 10 == 0) {
                service.endless(key, ballast).blockFirst();
            } else {
                service.endless(key, ballast).subscribe().dispose();
            }
        }
        Waits.until("every slot is free", () -> left("slots") == 5000);
        Waits.until("nothing refers to the calls", () -> {
            System.gc();
            return ballasts.stream().allMatch(ballast -> ballast.get() == null);
        });
    }
}
