package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.springframework.core.annotation.Order;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Under WebFlux, the order of the application's exception handlers doesn't decide who answers a refusal. */
class WebFluxRefusalsTest {
    @RestControllerAdvice
    @Order(1)
    static class CatchAll {
        final AtomicInteger calls = new AtomicInteger();

        @ExceptionHandler
        ResponseEntity<String> any(Exception failure) {
            calls.incrementAndGet();
            return ResponseEntity.status(500).body("any");
        }
    }

    @RestControllerAdvice
    @Order(2)
    static class Naming {
        final AtomicInteger calls = new AtomicInteger();

        @ExceptionHandler
        ResponseEntity<String> refused(RateLimitExceededException refusal, ServerWebExchange exchange) {
            calls.incrementAndGet();
            return ResponseEntity.status(418)
                    .body(exchange.getRequest().getPath().value());
        }
    }

    @RestController
    @RateLimited(limit = "0/day")
    static class Closed {
        @GetMapping("/plain")
        public String plain() {
            return "ok";
        }

        @GetMapping("/mono")
        public Mono<String> mono() {
            return Mono.just("ok");
        }
    }

    @RestController
    static class CatchesAllItself {
        @GetMapping("/own")
        @RateLimited(limit = "0/day")
        public String own() {
            return "ok";
        }

        @ExceptionHandler
        public ResponseEntity<String> any(Exception failure) {
            return ResponseEntity.status(500).body("own");
        }
    }

    @Test
    void theHandlerThatNamesTheRefusalAnswersOnceAndTheCatchAllAdviceIsNotCalled() {
        try (Node node = StoreKind.MEMORY
                .withRules("unused: {limit: 1/s}")
                .on(Server.NETTY)
                .with(CatchAll.class, Naming.class, Closed.class, CatchesAllItself.class)
                .bareWeb()) {
            for (String path : List.of("/plain", "/mono", "/own")) {
                Http.Reply reply = node.get(path);
                assertThat(List.of(reply.status(), reply.body(), reply.remaining()))
                        .isEqualTo(List.of(418, path, "0"));
            }
            assertThat(node.bean(Naming.class).calls).hasValue(3);
            assertThat(node.bean(CatchAll.class).calls).hasValue(0);
        }
    }
}
