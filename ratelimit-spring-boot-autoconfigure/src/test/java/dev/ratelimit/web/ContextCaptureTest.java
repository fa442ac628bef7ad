package dev.ratelimit.web;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import java.util.List;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Hooks;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Capturing a thread that knows no caller leaves the request's caller in the Reactor context. */
class ContextCaptureTest {

    static class Service {
        @RateLimited("once")
        public Mono<String> one() {
            return Mono.just("ok");
        }

        @RateLimited("once")
        public Flux<String> many() {
            return Flux.just("o", "k");
        }
    }

    @RestController
    static class Handlers {
        private final Service service;

        Handlers(Service service) {
            this.service = service;
        }

        @GetMapping("/mono")
        public Mono<String> mono() {
            return service.one().contextCapture();
        }

        @GetMapping("/flux")
        public Flux<String> flux() {
            return service.many().contextCapture();
        }

        @GetMapping("/elsewhere")
        public Mono<String> elsewhere() {
            return Mono.defer(service::one).contextCapture().subscribeOn(Schedulers.boundedElastic());
        }

        @GetMapping("/annotated")
        @RateLimited(limit = "100/day")
        public Mono<String> annotated() {
            return Mono.defer(service::one).contextCapture().subscribeOn(Schedulers.parallel());
        }
    }

    /** Boot switches it on for the whole JVM. */
    @AfterEach
    void switchOffAutomaticPropagation() {
        Hooks.disableAutomaticContextPropagation();
    }

    @ParameterizedTest
    @ValueSource(strings = {"limited", "auto"})
    void eachCallerKeepsTheirOwnBucket(String propagation) {
        try (Node node = StoreKind.MEMORY
                .withRules("once: {key: 'header:K', limit: 1/day}")
                .set("spring.reactor.context-propagation=" + propagation)
                .on(Server.NETTY)
                .with(Handlers.class, Service.class)
                .web()) {
            SoftAssertions softly = new SoftAssertions();
            for (String path : List.of("/mono", "/flux", "/elsewhere", "/annotated")) {
                for (String caller : List.of("one", "other")) {
                    softly.assertThat(node.statuses(2, path, "K", caller + path))
                            .as("%s at %s", caller, path)
                            .containsExactly(200, 429);
                }
            }
            softly.assertAll();
        }
    }
}
