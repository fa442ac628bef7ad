package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Arrivals;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.reactive.config.BlockingExecutionConfigurer;
import org.springframework.web.reactive.config.WebFluxConfigurer;
import reactor.core.scheduler.Schedulers;

/** Under WebFlux, an annotated handler that returns a plain value takes a thread only to run. */
class HandlerThreadsTest {
    /** More than Reactor has threads for blocking work. */
    private static final int CROWD = Schedulers.DEFAULT_BOUNDED_ELASTIC_SIZE + 25;

    static class Service {
        @RateLimited("once")
        public String call() {
            return "called";
        }
    }

    @RestController
    static class Handlers {
        private final CountDownLatch everybody = new CountDownLatch(CROWD);
        private final Service service;
        private volatile boolean gaveUp;

        Handlers(Service service) {
            this.service = service;
        }

        @GetMapping("/patient")
        @RateLimited(value = "turns", maxWait = "5m")
        public String patient() {
            return Thread.currentThread().getName();
        }

        @GetMapping("/patient/future")
        @RateLimited(value = "turns", maxWait = "5m")
        public CompletableFuture<String> patientFuture() {
            return CompletableFuture.completedFuture(Thread.currentThread().getName());
        }

        @GetMapping("/other")
        @RateLimited("ample")
        public String other() {
            return Thread.currentThread().getName();
        }

        @GetMapping("/nested")
        @RateLimited("ample")
        public String nested() {
            return service.call();
        }

        @GetMapping("/together")
        @RateLimited("ample")
        public String together() throws InterruptedException {
            everybody.countDown();
            if (!gaveUp && !everybody.await(20, TimeUnit.SECONDS)) {
                gaveUp = true;
            }
            return gaveUp ? "apart" : "together";
        }
    }

    static class TwoThreads implements WebFluxConfigurer, AutoCloseable {
        private final ThreadPoolTaskExecutor pool = new ThreadPoolTaskExecutor();

        @Override
        public void configureBlockingExecution(BlockingExecutionConfigurer configurer) {
            pool.setCorePoolSize(2);
            pool.initialize();
            configurer.setExecutor(pool);
        }

        @Override
        public void close() {
            pool.shutdown();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void thoseWhoWaitForATurnHoldUpNoOtherHandler(boolean hasOwnPool) throws IOException {
        NodeBuilder builder = application(StoreKind.MEMORY);
        try (Node node = (hasOwnPool ? builder.with(TwoThreads.class) : builder).web()) {
            List<Socket> waiters = new ArrayList<>();
            try (Decision turn = takeTheTurn(node)) {
                assertThat(turn.isAllowed()).isTrue();
                for (int i = 0; i < 2 * CROWD; i++) {
                    waiters.add(node.open(i % 2 == 0 ? "/patient" : "/patient/future", "K: waiter"));
                }
                node.bean(Arrivals.class).awaitRequests(waiters.size());

                assertThat(get(node, "/other").thenApply(Http.Reply::status))
                        .as("another caller's request")
                        .succeedsWithin(Duration.ofSeconds(20))
                        .isEqualTo(200);
            }
            assertThat(waiters).extracting(Http::statusOn).containsOnly(200);
            waiters.forEach(Http::hangUp);
        }
    }

    @ParameterizedTest
    @EnumSource
    @Tag("tools")
    void aHandlerRunsOnTheApplicationsExecutorAndKnowsItsCaller(StoreKind store) {
        try (Node node = application(store).with(BlockingExecution.class).web()) {
            CompletableFuture<Http.Reply> waiter;
            try (Decision turn = takeTheTurn(node)) {
                assertThat(turn.isAllowed()).isTrue();
                waiter = get(node, "/patient");
                node.bean(Arrivals.class).awaitRequests(1);
                // Time to join the line. If that takes longer, the request is served without a wait.
                Waits.sleep(Duration.ofMillis(200));
            }
            assertThat(node.statuses(2, "/nested", "K", "one")).containsExactly(200, 429);
            assertThat(node.statuses(2, "/nested", "K", "other")).containsExactly(200, 429);
            assertThat(List.of(waiter.join(), node.get("/other"), node.get("/patient/future")))
                    .extracting(Http.Reply::body)
                    .allSatisfy(thread -> assertThat(thread).startsWith(BlockingExecution.THREADS));
        }
    }

    @Test
    void asManyHandlersRunAtOnceAsTheApplicationsExecutorAllows() {
        try (Node node =
                application(StoreKind.MEMORY).with(BlockingExecution.class).web()) {
            assertThat(Parallel.map(CROWD, CROWD, i -> node.get("/together").body()))
                    .containsOnly("together");
        }
    }

    private static NodeBuilder application(StoreKind store) {
        return store.withRules("""
                        turns: {key: global, limit: 1 concurrent}
                        ample: {key: "header:K", limit: 100000/day}
                        once: {key: "header:K", limit: 1/day}
                        """)
                .set("ratelimit.max-waiting=" + 8 * CROWD)
                .on(Server.NETTY)
                .with(Handlers.class, Service.class, Arrivals.on(Server.NETTY));
    }

    private static Decision takeTheTurn(Node node) {
        return node.limiter().attempt("turns").acquire();
    }

    private static CompletableFuture<Http.Reply> get(Node node, String path) {
        return CompletableFuture.supplyAsync(() -> node.get(path, "K", "caller"), new SimpleAsyncTaskExecutor());
    }
}
