package dev.ratelimit.billing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Billing;
import dev.ratelimit.RateLimited;
import dev.ratelimit.Statement;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.Socket;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.util.Assert;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.reactive.config.BlockingExecutionConfigurer;
import org.springframework.web.reactive.config.WebFluxConfigurer;
import org.springframework.web.servlet.mvc.method.annotation.SseEmitter;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Each call estimates 200, under a rule that counts only successes and under one that counts all. */
class FailedWorkTest {
    private static final String RULES = """
        sold: {billed: true, key: 'param:who', algorithm: fixed-window, limit: 1000/month}
        strict: {billed: true, key: 'param:who', algorithm: fixed-window, limit: 1000/month, count: successes}
        plain: {key: 'param:who', algorithm: fixed-window, limit: 1000/month}
        """;

    private static final CompletableFuture<Boolean> BEGAN = new CompletableFuture<>();
    private static final CompletableFuture<Boolean> GO_ON = new CompletableFuture<>();

    public record Token(int total) {
        public String getText() {
            Assert.state(total == 1, "This token can't be written");
            return "text";
        }
    }

    @RestController
    static class Work {
        @GetMapping("/throws")
        @RateLimited(value = "sold", cost = "200", settle = "#result.length()")
        @RateLimited(value = "plain", cost = "200", settle = "#result.length()")
        @RateLimited(value = "strict", cost = "200", settle = "#error.message.length()")
        public String fail() {
            throw new IllegalStateException("seven..");
        }

        @GetMapping("/fee")
        @RateLimited(value = "sold", cost = "5")
        @RateLimited(value = "sold", cost = "200", settle = "#result.length()")
        public String withFee() {
            return "abc";
        }

        @GetMapping("/late")
        @RateLimited(value = "sold", cost = "200", settle = "#result?.length() ?: (#error == null ? 1 : 7)")
        public String failAfterTheHangUp() {
            BEGAN.complete(true);
            GO_ON.join();
            // The work has nothing to do with the client's leaving.
            Thread.interrupted();
            return fail();
        }

        @GetMapping("/stuck-future")
        @RateLimited(value = "sold", cost = "200", settle = "#result.length()")
        public CompletableFuture<String> stuckFuture() {
            return new CompletableFuture<>();
        }

        @GetMapping("/stuck-mono")
        @RateLimited(value = "sold", cost = "200", settle = "#result.length()")
        public Mono<String> stuckMono() {
            return Mono.never();
        }

        @GetMapping("/stuck-task")
        @RateLimited(value = "sold", cost = "200", settle = "#result.length()")
        public Callable<String> stuckTask() {
            return new CompletableFuture<String>()::get;
        }

        @GetMapping("/stuck-list")
        @RateLimited(value = "sold", cost = "200", settle = "#result")
        public Flux<Integer> stuckList() {
            return Flux.just(17).concatWith(Flux.never());
        }

        @GetMapping("/broken-list")
        @RateLimited(value = "sold", cost = "200", settle = "#result")
        public Flux<Integer> brokenList() {
            return Flux.just(17).concatWith(Mono.error(new IllegalStateException("The provider failed")));
        }

        @GetMapping(value = "/unwritable", produces = "text/event-stream")
        @RateLimited(value = "sold", cost = "200", settle = "#result.total")
        public Flux<Token> unwritable() {
            return Flux.just(new Token(1), new Token(2)).concatWith(Flux.never());
        }

        @GetMapping(value = "/unpriced", produces = "text/event-stream")
        @RateLimited(value = "sold", cost = "200", settle = "#result < 0 ? 1 : null")
        public Flux<Long> unpriced() {
            return Flux.interval(Duration.ofMillis(5)).onBackpressureDrop();
        }

        @GetMapping(value = "/quiet", produces = "text/event-stream")
        @RateLimited(value = "sold", cost = "200", settle = "#result")
        @RateLimited(value = "strict", cost = "200", settle = "#result > 99 ? #result : null")
        public Flux<Integer> quiet() {
            return Flux.just(17).concatWith(Flux.never());
        }

        @GetMapping("/future")
        @RateLimited(value = "sold", cost = "200", settle = "#result.length()")
        @RateLimited(value = "plain", cost = "200", settle = "#result.length()")
        @RateLimited(value = "strict", cost = "200", settle = "#error.message.length()")
        public CompletableFuture<String> future() {
            return CompletableFuture.supplyAsync(this::fail);
        }

        @GetMapping("/mono")
        @RateLimited(value = "sold", cost = "200", settle = "#result.length()")
        @RateLimited(value = "plain", cost = "200", settle = "#result.length()")
        @RateLimited(value = "strict", cost = "200", settle = "#error.message.length()")
        public Mono<String> mono() {
            return Mono.fromSupplier(this::fail);
        }

        @GetMapping(value = "/flux", produces = "text/event-stream")
        @RateLimited(value = "strict", cost = "200", settle = "#error == null ? 999 : #result")
        public Flux<Integer> flux() {
            return Flux.range(1, 26).concatWith(Mono.error(new IllegalStateException("The provider failed")));
        }

        @GetMapping(value = "/endless", produces = "text/event-stream")
        @RateLimited(value = "strict", cost = "200", settle = "#error == null ? 3 : 0")
        public Flux<Long> endless() {
            return Flux.interval(Duration.ofMillis(5)).onBackpressureDrop();
        }
    }

    @RestController
    static class Emitting {
        private final AtomicInteger sent = new AtomicInteger();

        public AtomicInteger sent() {
            return sent;
        }

        @GetMapping("/quiet-emitter")
        @RateLimited(value = "sold", cost = "200", settle = "#result")
        public SseEmitter quiet() throws IOException {
            SseEmitter emitter = new SseEmitter();
            emitter.send(17);
            return emitter;
        }

        @GetMapping("/counting")
        @RateLimited(value = "sold", cost = "200", settle = "#result")
        public SseEmitter counting() {
            SseEmitter emitter = new SseEmitter();
            CompletableFuture.runAsync(() -> assertThatThrownBy(() -> {
                        while (true) {
                            emitter.send(sent.get() + 1);
                            sent.incrementAndGet();
                            Waits.sleep(Duration.ofMillis(20));
                        }
                    })
                    .isInstanceOfAny(IOException.class, IllegalStateException.class));
            return emitter;
        }

        @GetMapping("/emitter")
        @RateLimited(value = "strict", cost = "200", settle = "#error.message == 'The provider failed' ? #result : 999")
        public SseEmitter emitter() throws IOException {
            SseEmitter emitter = new SseEmitter();
            emitter.send(26);
            CompletableFuture.delayedExecutor(20, TimeUnit.MILLISECONDS)
                    .execute(() -> emitter.completeWithError(new IOException("The provider failed")));
            return emitter;
        }
    }

    static void assertBilled(Node node, String rule, String customer, long used) {
        BillingInOutagesTest.awaitEqual(List.of(used, 0L), () -> {
            Statement statement = node.bean(Billing.class).statement(rule, customer);
            return List.of(statement.getUsed(), statement.getReserved());
        });
    }

    @ParameterizedTest
    @EnumSource
    void aFailureBillsWhatSettleSaysOrNothingAndAHangUpIsNoFailure(Server server) throws IOException {
        NodeBuilder builder = StoreKind.MEMORY
                .withRules(RULES)
                .clock(new TestClock())
                .on(server)
                .with(Work.class);
        try (Node node = (server == Server.NETTY ? builder : builder.with(Emitting.class)).web()) {
            assertThat(node.get("/fee?who=fee").status()).isEqualTo(200);
            assertBilled(node, "sold", "fee", 8);
            for (String kind : List.of("throws", "future", "mono")) {
                assertThat(node.get("/" + kind + "?who=" + kind).status()).isEqualTo(500);
                assertBilled(node, "strict", kind, 7);
                assertBilled(node, "sold", kind, 0);
                assertThat(node.left("plain", "param:who=" + kind)).containsExactly(800L);
            }
            for (String kind : server == Server.NETTY ? List.of("flux") : List.of("flux", "emitter")) {
                try (Socket client = node.open("/" + kind + "?who=" + kind, "Accept: */*")) {
                    assertThat(client.getInputStream().read()).isPositive();
                    assertBilled(node, "strict", kind, 26);
                }
            }
            try (Socket client = node.open("/endless?who=leaver", "Accept: */*")) {
                assertThat(client.getInputStream().readNBytes(400)).asString().contains("200");
                assertThat(node.bean(Billing.class)
                                .statement("strict", "leaver")
                                .getReserved())
                        .isEqualTo(200);
            }
            assertBilled(node, "strict", "leaver", 3);
        }
    }

    @ParameterizedTest
    @Tag("tools")
    @EnumSource(names = {"TOMCAT", "JETTY"})
    void workThatTheServerTimesOutIsNotBilled(Server server) {
        NodeBuilder builder = StoreKind.MEMORY
                .withRules(RULES)
                .clock(new TestClock())
                .on(server)
                .with(Work.class);
        try (Node node = builder.set("spring.mvc.async.request-timeout=200ms").web()) {
            for (String kind : List.of("future", "mono", "task", "list")) {
                assertThat(node.get("/stuck-" + kind + "?who=" + kind).status()).isIn(500, 503);
                assertBilled(node, "sold", kind, 0);
            }
        }
    }

    @ParameterizedTest
    @Tag("tools")
    @EnumSource
    void aStreamThatOutlastsAStopPaysForWhatItSent(Server server) throws IOException {
        NodeBuilder builder = StoreKind.REDIS
                .withRules(RULES)
                .clock(new TestClock())
                .on(server)
                .with(Work.class)
                .set("server.shutdown=immediate")
                .set(
                        "ratelimit.rules.sold.ledger=" + UUID.randomUUID(),
                        "ratelimit.rules.strict.ledger=" + UUID.randomUUID());
        String who = UUID.randomUUID().toString();
        Node stopping = (server == Server.NETTY ? builder : builder.with(Emitting.class)).web();
        try (Socket flux = stopping.open("/quiet?who=" + who, "Accept: */*");
                Socket other = stopping.open(
                        (server == Server.NETTY ? "/quiet" : "/quiet-emitter") + "?who=" + who, "Accept: */*");
                stopping) {
            for (Socket client : List.of(flux, other)) {
                StringBuilder answer = new StringBuilder();
                while (answer.indexOf("data:") < 0) {
                    int next = client.getInputStream().read();
                    assertThat(next).isNotNegative();
                    answer.append((char) next);
                }
            }
        }
        try (Node next = builder.web()) {
            assertBilled(next, "sold", who, 34);
            assertBilled(next, "strict", who, 0);
        }
    }

    @Test
    void springMvcBillsNoElementOfAFluxThatItDidNotWrite() throws IOException {
        try (Node node = StoreKind.MEMORY
                .withRules(RULES)
                .clock(new TestClock())
                .with(Work.class)
                .web()) {
            assertThat(node.get("/broken-list?who=list").status()).isEqualTo(500);
            assertBilled(node, "sold", "list", 0);
            try (Socket client = node.open("/unwritable?who=stream", "Accept: */*")) {
                assertThat(client.getInputStream().read()).isPositive();
                assertBilled(node, "sold", "stream", 1);
            }
        }
    }

    @ParameterizedTest
    @Tag("tools")
    @EnumSource
    @ExtendWith(OutputCaptureExtension.class)
    void aHangUpWhileTheServerDrainsPaysAsAnyOtherAndIsNoError(Server server, CapturedOutput log) throws IOException {
        NodeBuilder builder = StoreKind.REDIS
                .withRules(RULES)
                .clock(new TestClock())
                .on(server)
                .with(Work.class)
                .set("server.shutdown=graceful", "spring.lifecycle.timeout-per-shutdown-phase=30s")
                .set(
                        "ratelimit.rules.sold.ledger=" + UUID.randomUUID(),
                        "ratelimit.rules.strict.ledger=" + UUID.randomUUID());
        Node stopping = builder.web();
        CompletableFuture<?> stopped;
        try (Socket client = stopping.open("/unpriced?who=leaver", "Accept: */*")) {
            assertThat(client.getInputStream().readNBytes(600)).asString().contains("data:");
            stopped = CompletableFuture.runAsync(stopping::close);
            Waits.until("it drains", () -> log.getAll().contains("Commencing graceful shutdown"));
        }
        stopped.join();
        assertThat(log).doesNotContain("The estimate stays charged");
        try (Node next = builder.plain()) {
            assertBilled(next, "sold", "leaver", 200);
        }
    }

    @RestController
    static class Matched {
        private final Billing billing;

        Matched(Billing billing) {
            this.billing = billing;
        }

        /** What it finds while it runs is what a kill would leave. */
        @GetMapping("/matched")
        @RateLimited(value = "sold", cost = "#estimate", settle = "#real")
        public String work(
                @RequestParam("who") String who,
                @RequestParam("estimate") long estimate,
                @RequestParam("real") long real) {
            BillingInOutagesTest.awaitEqual(List.of(0L, estimate), () -> {
                Statement running = billing.statement("sold", who);
                return List.of(running.getUsed(), running.getReserved());
            });
            return "done";
        }
    }

    @ParameterizedTest
    @Tag("tools")
    @EnumSource(names = {"MEMORY", "REDIS", "POSTGRES"})
    void whatMatchChargedIsOnlyReservedOnceAnEstimateTakesItsPlace(StoreKind store) {
        String rule =
                "sold: {billed: true, match: /matched, cost: 40, key: 'param:who', algorithm: fixed-window, limit: 100/month}";
        try (Node node = store.withRules(rule)
                .set("ratelimit.rules.sold.ledger=" + UUID.randomUUID())
                .clock(new TestClock())
                .with(Matched.class)
                .web()) {
            for (long estimate : List.of(0L, 5L, 40L, 100L)) {
                for (long real : List.of(0L, 3L, 70L)) {
                    String who = UUID.randomUUID().toString();
                    assertThat(node.get("/matched?who=" + who + "&estimate=" + estimate + "&real=" + real)
                                    .status())
                            .isEqualTo(200);
                    assertBilled(node, "sold", who, real);
                }
            }
        }
    }

    @Test
    void workThatFailsByItselfAfterAHangUpIsStillAFailure() throws IOException {
        try (Node node = StoreKind.MEMORY
                .withRules(RULES)
                .clock(new TestClock())
                .on(Server.NETTY)
                .with(Work.class, BlockingHandlers.class)
                .web()) {
            try (Socket client = node.open("/late?who=late", "Accept: */*")) {
                Waits.until(
                        "it runs",
                        () -> client.isConnected()
                                && BEGAN.isDone()
                                && node.bean(Billing.class)
                                                .statement("sold", "late")
                                                .getReserved()
                                        == 200);
            }
            Waits.sleep(Duration.ofMillis(300));
            GO_ON.complete(true);
            assertBilled(node, "sold", "late", 7);
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class BlockingHandlers implements WebFluxConfigurer {
        @Override
        public void configureBlockingExecution(BlockingExecutionConfigurer configurer) {
            configurer.setExecutor(new SimpleAsyncTaskExecutor());
        }
    }

    @Test
    void anElementThatCouldNotBeSentIsNotBilled() throws IOException {
        try (Node node = StoreKind.MEMORY
                .withRules(RULES)
                .clock(new TestClock())
                .with(Emitting.class)
                .web()) {
            try (Socket client = node.open("/counting?who=leaver", "Accept: */*")) {
                assertThat(client.getInputStream().read()).isPositive();
            }
            Billing billing = node.bean(Billing.class);
            Waits.until(
                    "it is settled", () -> billing.statement("sold", "leaver").getUsed() > 0);
            Waits.until(
                    "no more is billed than was sent",
                    () -> billing.statement("sold", "leaver").getUsed()
                            <= node.bean(Emitting.class).sent().get());
        }
    }
}
