package dev.ratelimit.account;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.ratelimit.Decision;
import dev.ratelimit.Quota;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import io.micrometer.context.ContextSnapshotFactory;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.assertj.core.groups.Tuple;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.web.servlet.ServletRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.core.task.support.ContextPropagatingTaskDecorator;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.util.SerializationUtils;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

@ParameterizedClass
@EnumSource(StoreKind.class)
class WhatARequestPaysTest {
    private static final String RULES = """
            three: {key: "header:K", limit: 3/day}
            outer: {match: [/loop/**, /servlet, /shut], key: "header:K", limit: 100/day}
            both: {match: /both/**, key: "header:K", limit: 3/day}
            leaky: {match: /leaky, key: "header:K", limit: 10/day, algorithm: leaky-bucket, max-wait: 0s}
            slot: {match: /slot, key: "header:K", limit: 1 concurrent}
            guesses: {match: /guess, key: "header:K", limit: 2/day, count: failures}
            tokens: {limit: 100/day, algorithm: sliding-log}
            shut: {limit: 0/day}
            """;
    private static final AtomicInteger RAN = new AtomicInteger();
    private static final TestClock CLOCK = new TestClock();
    private static Node node;

    private final String caller = UUID.randomUUID().toString();

    WhatARequestPaysTest(StoreKind store) {}

    static class Service {
        @RateLimited("three")
        public void plain() {
            RAN.incrementAndGet();
        }

        @RateLimited(value = "three", cost = "1")
        public void priced() {
            RAN.incrementAndGet();
        }

        @RateLimited("both")
        public void both() {
            RAN.incrementAndGet();
        }

        @RateLimited(value = "both", cost = "#cost")
        public void bothPriced(int cost) {}

        @RateLimited("slot")
        public void inSlot() {
            RAN.incrementAndGet();
        }

        @RateLimited("guesses")
        public void guess() {
            RAN.incrementAndGet();
            throw new IllegalStateException("wrong");
        }

        @RateLimited("shut")
        public void shut() {}

        @Async
        @RateLimited(limit = "1/day", key = "header:K")
        public CompletableFuture<String> later() {
            return CompletableFuture.completedFuture("ok");
        }

        @Async
        public void afterwards(CompletableFuture<?> go, Runnable work) {
            go.join();
            work.run();
        }

        @RateLimited(value = "tokens", key = "#from", cost = "10", settle = "1")
        @RateLimited(value = "tokens", key = "#to", cost = "20", settle = "2")
        public void transfer(String from, String to) {}
    }

    @RateLimited(value = "tokens", key = "#p0", cost = "2")
    static class Shop {
        @RateLimited(value = "tokens", key = "#user")
        public void otherKey(String org, String user) {}

        @RateLimited(value = "tokens", key = "#p0", cost = "5")
        public void dearer(String org) {}
    }

    @RestController
    @EnableAsync
    static class Endpoints {
        static volatile CompletableFuture<Boolean> go = new CompletableFuture<>();

        private final Service service;

        Endpoints(Service service) {
            this.service = service;
        }

        @GetMapping("/loop/{kind}/{times}")
        public void loop(@PathVariable String kind, @PathVariable int times) {
            IntStream.range(0, times)
                    .forEach(i ->
                            (kind.equals("priced") ? (Runnable) service::priced : (Runnable) service::plain).run());
        }

        @GetMapping("/both/{times}")
        @RateLimited("both")
        public void both(@PathVariable int times) {
            IntStream.range(0, times).forEach(i -> service.both());
        }

        @GetMapping("/both/cost/{cost}")
        public void serviceStates(@PathVariable int cost) {
            service.bothPriced(cost);
        }

        @GetMapping("/both/handler/{cost}")
        @RateLimited(value = "both", cost = "#cost")
        public void handlerStates(@PathVariable int cost) {}

        @GetMapping("/leaky")
        @RateLimited(value = "leaky", cost = "4")
        public void leaky() {}

        @GetMapping("/slot")
        public void slot() {
            IntStream.range(0, 5).forEach(i -> service.inSlot());
        }

        @GetMapping("/guess")
        public String guess() {
            return catchThrowable(service::guess).getMessage();
        }

        @GetMapping("/shut")
        @RateLimited("shut")
        public void shut() {}

        @GetMapping("/async")
        public CompletableFuture<String> async() {
            return service.later();
        }

        @GetMapping("/afterwards")
        public void afterwards() {
            service.afterwards(go, service::plain);
        }

        @GetMapping("/reactor")
        public Mono<String> reactor() {
            return Mono.deferContextual(context -> Mono.fromCallable(() -> {
                        try (AutoCloseable scope =
                                ContextSnapshotFactory.builder().build().setThreadLocalsFrom(context)) {
                            service.priced();
                            return "ok";
                        }
                    }))
                    .subscribeOn(Schedulers.boundedElastic());
        }

        @GetMapping("/decorated")
        public CompletableFuture<Void> decorated() {
            return CompletableFuture.runAsync(new ContextPropagatingTaskDecorator().decorate(service::priced));
        }

        @Bean
        ServletRegistrationBean<HttpServlet> servlet() {
            return new ServletRegistrationBean<>(
                    new HttpServlet() {
                        @Override
                        protected void doGet(HttpServletRequest request, HttpServletResponse response) {
                            service.shut();
                        }
                    },
                    "/servlet");
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(StoreKind store) {
        node = store.withRules(RULES)
                .clock(CLOCK)
                .with(Service.class, Shop.class, Endpoints.class)
                .web();
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        node.close();
    }

    @BeforeEach
    void nothingHasRun() {
        RAN.set(0);
    }

    private List<Integer> statuses(int times, String path) {
        return node.statuses(times, path, "K", caller);
    }

    private long left(String rule) {
        return node.left(rule, "header:k=" + caller).get(0);
    }

    private static long tokensLeft(String key) {
        return node.left("tokens", "key=" + key).get(0);
    }

    @Test
    void aLoopPaysForEachCall() {
        assertThat(statuses(1, "/loop/plain/500")).containsExactly(429);
        assertThat(RAN).hasValue(3);
    }

    @Test
    void finishedWorkStaysPaidForWhenALaterCallIsRefused() {
        assertThat(statuses(5, "/loop/priced/5")).containsOnly(429);
        assertThat(RAN).hasValue(3);
        assertThat(left("outer")).as("each handler began").isEqualTo(95);
    }

    @Test
    void filterHandlerAndServicePayOnceAndEachFurtherCallAgain() {
        assertThat(node.get("/both/1", "K", caller).remaining()).isEqualTo("2");
        assertThat(node.get("/both/2", "K", caller).remaining()).isEqualTo("0");
        assertThat(RAN).hasValue(3);
    }

    @Test
    void aRefusedHandlerCostsNothingButAnotherServletsWorkDoes() {
        assertThat(statuses(2, "/shut")).containsOnly(429);
        assertThat(left("outer")).isEqualTo(100);
        assertThat(statuses(2, "/servlet")).containsOnly(429);
        assertThat(left("outer")).isEqualTo(98);
    }

    @Test
    void aStatedCostTakesThePlaceOfTheFiltersCharge() {
        assertThat(Stream.of(0, 2, 2, 4, 1)
                        .map(cost -> node.get("/both/handler/" + cost, "K", caller))
                        .map(reply -> reply.status() + " " + reply.remaining() + " " + reply.header("Retry-After")))
                .containsExactly("200 3 ", "200 1 ", "429 1 28800", "429 1 ", "200 0 ");
    }

    @Test
    void aRefusedCostLeavesTheFiltersChargeOnAHandlerThatBegan() {
        assertThat(statuses(2, "/both/cost/2")).containsExactly(200, 429);
        assertThat(left("both")).isZero();
    }

    @Test
    void aStatedCostNeedsNoSecondTurnInALeakyBucket() {
        assertThat(statuses(1, "/leaky")).containsExactly(200);
        assertThat(node.get("/leaky", "K", caller).header("Retry-After")).isEqualTo("" + 4 * 8640);
    }

    @Test
    void callsInTurnRunInTheirRequestsSlot() {
        assertThat(statuses(1, "/slot")).containsExactly(200);
        assertThat(RAN).hasValue(5);
    }

    @Test
    void aCaughtFailureStillCounts() {
        assertThat(statuses(3, "/guess")).containsExactly(200, 200, 429);
    }

    @ParameterizedTest
    @CsvSource({"/async,1", "/reactor,3", "/decorated,3"})
    void theCallerTravelsWithTheWork(String path, int limit) {
        for (String each : List.of(caller, "other" + caller)) {
            assertThat(node.statuses(limit, path, "K", each)).containsOnly(200);
            assertThat(node.statuses(1, path, "K", each)).containsOnly(429);
        }
    }

    @Test
    void theCallerOutlivesTheRequest() {
        Endpoints.go = new CompletableFuture<>();
        statuses(2, "/afterwards");
        Endpoints.go.complete(true);
        Waits.until("both ran", () -> RAN.get() == 2);
        assertThat(left("three")).isOne();
    }

    @Test
    void eachAnnotationSettlesItsOwnCharge() {
        node.bean(Service.class).transfer("from" + caller, "to" + caller);
        node.bean(Service.class).transfer(caller, caller);
        assertThat(Stream.of("from", "to", "").map(side -> tokensLeft(side + caller)))
                .containsExactly(99L, 98L, 97L);
    }

    @Test
    void aClassAndItsMethodBothPayUnlessTheyNameOneBucket() {
        node.bean(Shop.class).otherKey("org" + caller, caller);
        assertThat(List.of(tokensLeft("org" + caller), tokensLeft(caller))).containsExactly(98L, 99L);
        node.bean(Shop.class).dearer("org" + caller);
        assertThat(tokensLeft("org" + caller)).isEqualTo(93);
    }

    @Test
    void debtGoesBackToWhereItWasCharged() {
        Decision decision = node.limiter().tryAcquire("tokens", caller, 10);
        CLOCK.advanceMillis(1);
        decision.settle(30);
        decision.settle(4);
        assertThat(tokensLeft(caller)).isEqualTo(96);
    }

    @Test
    void aRefusalKeepsItsValuesWhenSerialized() {
        node.limiter().tryAcquire("tokens", caller, 60);
        RateLimitExceededException thrown =
                new RateLimitExceededException(node.limiter().tryAcquire("tokens", caller, 60));
        RateLimitExceededException read = SerializationUtils.clone(SerializationUtils.clone(thrown));
        assertThat(read).hasMessage("Rate limit exceeded: [tokens]");
        assertThat(read.getDecision())
                .extracting(Decision::isAllowed, Decision::isUnavailable, Decision::getRetryAfter)
                .containsExactly(false, false, Optional.of(Duration.ofDays(1)));
        assertThat(read.getDecision().getQuotas())
                .extracting(
                        Quota::getRule,
                        Quota::getPolicy,
                        Quota::getLimit,
                        Quota::getRemaining,
                        Quota::getResetAt,
                        Quota::getWindow,
                        Quota::isViolated)
                .containsExactly(Tuple.tuple(
                        "tokens",
                        "tokens",
                        100L,
                        40L,
                        CLOCK.instant().plus(Duration.ofDays(1)),
                        Optional.of(Duration.ofDays(1)),
                        true));
    }
}
