package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.stereotype.Component;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Hooks;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** With no setting, a request's work is counted for its caller on the threads of Spring and Reactor. */
class OtherThreadsTest {

    private static final String RULES = "once: {key: 'header:K', limit: 1/day}";

    static class Service {
        @RateLimited("once")
        public String work() {
            return "ok";
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class Pools {
        final AtomicInteger decorated = new AtomicInteger();

        @Bean
        Executor pool() {
            ThreadPoolTaskExecutor pool = new ThreadPoolTaskExecutor();
            pool.setTaskDecorator(task -> {
                decorated.incrementAndGet();
                return task;
            });
            pool.initialize();
            return pool;
        }

        @Bean
        SimpleAsyncTaskExecutor simple() {
            return new SimpleAsyncTaskExecutor();
        }

        @Bean
        ThreadPoolTaskScheduler jobs() {
            return new ThreadPoolTaskScheduler();
        }
    }

    @RestController
    static class Handlers {
        private final BeanFactory beans;

        Handlers(BeanFactory beans) {
            this.beans = beans;
        }

        @GetMapping("/executor/{name}")
        public CompletableFuture<String> onExecutor(@PathVariable("name") String name) {
            return CompletableFuture.supplyAsync(this::work, beans.getBean(name, Executor.class));
        }

        @GetMapping("/reactor")
        public Mono<String> onReactor() {
            return Mono.delay(Duration.ofMillis(1))
                    .publishOn(Schedulers.boundedElastic())
                    .map(tick -> work());
        }

        private String work() {
            return beans.containsBean("code")
                    ? beans.getBean(Code.class).work()
                    : beans.getBean(Service.class).work();
        }
    }

    @Component("code")
    record Code(RateLimiter limiter) {
        String work() {
            Decision decision = limiter.attempt("once").acquire();
            if (!decision.isAllowed()) {
                throw new RateLimitExceededException(decision);
            }
            return "ok";
        }
    }

    @ParameterizedTest
    @CsvSource({"TOMCAT,false", "NETTY,false", "TOMCAT,true", "NETTY,true"})
    void eachCallerHasTheirOwnBucket(Server server, boolean fromCode) {
        try (Node node = StoreKind.MEMORY
                .withRules(RULES)
                .on(server)
                .with(Handlers.class, Pools.class, fromCode ? Code.class : Service.class)
                .web()) {
            SoftAssertions softly = new SoftAssertions();
            for (String path : List.of("/executor/pool", "/executor/simple", "/reactor")) {
                for (String caller : List.of("one", "other")) {
                    softly.assertThat(node.statuses(2, path, "K", caller + path))
                            .as("%s at %s", caller, path)
                            .containsExactly(200, 429);
                }
            }
            softly.assertAll();
            assertThat(node.bean(Pools.class).decorated).hasValue(4);
            assertThat(node.warnings()).isEmpty();

            assertThat(Stream.of("a", "b")
                            .map(caller ->
                                    node.get("/executor/jobs", "K", caller).status()))
                    .as("jobs have one bucket, whoever began them")
                    .containsExactly(200, 429);
        }
    }

    @RestController
    record Streaming(Streams streams) {
        @GetMapping("/stream")
        public Mono<String> stream() {
            return Mono.defer(streams::work).subscribeOn(Schedulers.parallel());
        }
    }

    static class Streams {
        @RateLimited("once")
        public Mono<String> work() {
            return Mono.just("ok");
        }
    }

    @Test
    void aStreamThatAServletHandlerReturnsKnowsItsCaller() {
        try (Node node = StoreKind.MEMORY
                .withRules(RULES)
                .with(Streaming.class, Streams.class)
                .web()) {
            assertThat(Stream.of("a", "b", "a")
                            .map(caller -> node.get("/stream", "K", caller).status()))
                    .containsExactly(200, 200, 429);
        }
    }

    @Test
    void anApplicationThatLimitsOnlyItsRoutesIsLeftAsItWas() {
        try (Node node = StoreKind.MEMORY
                .withRules("r: {match: /**, limit: 9/s}")
                .on(Server.NETTY)
                .with(Pools.class)
                .web()) {
            assertThat(Hooks.isAutomaticContextPropagationEnabled()).isFalse();
            assertThat(node.context().getBean("simple")).hasFieldOrPropertyWithValue("taskDecorator", null);
        }
    }
}
