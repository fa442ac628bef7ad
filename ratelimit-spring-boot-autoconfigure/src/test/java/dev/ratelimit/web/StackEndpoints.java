package dev.ratelimit.web;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import java.time.Duration;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;

/** Handlers that Spring MVC and WebFlux can both run. */
@RestController
class StackEndpoints {
    static final BlockingQueue<Sinks.Many<String>> STREAMS = new LinkedBlockingQueue<>();

    private final Work work;

    StackEndpoints(Work work) {
        this.work = work;
    }

    static class Work {
        @RateLimited("work")
        public Mono<String> run() {
            return Mono.just("done");
        }

        @RateLimited("work")
        public String runHere() {
            return "done";
        }
    }

    @RestControllerAdvice
    static class CatchAll {
        @ExceptionHandler
        ResponseEntity<String> any(RuntimeException failure) {
            return ResponseEntity.internalServerError().body("caught");
        }
    }

    @RestController
    static class Naming {
        @GetMapping("/naming/plain")
        @RateLimited(limit = "0/min")
        public String plain() {
            return "ok";
        }

        @GetMapping("/naming/mono")
        @RateLimited(limit = "0/min")
        public Mono<String> mono() {
            return Mono.just("ok");
        }

        @ExceptionHandler
        ResponseEntity<String> refused(RateLimitExceededException refusal) {
            return ResponseEntity.status(418)
                    .body(refusal.getDecision().getReason().name());
        }
    }

    @GetMapping("/annotated/plain")
    @RateLimited("annotated")
    public String plain() {
        return "ok";
    }

    @GetMapping("/annotated/future")
    @RateLimited("annotated")
    public CompletableFuture<String> future() {
        return completedFuture("ok");
    }

    @GetMapping("/annotated/mono")
    @RateLimited("annotated")
    public Mono<String> mono() {
        return Mono.just("ok");
    }

    @GetMapping(path = "/annotated/flux", produces = "text/event-stream")
    @RateLimited("annotated")
    public Flux<String> flux() {
        return Flux.just("o", "k");
    }

    @PostMapping("/by-body")
    @RateLimited(
            limit = "1/day",
            key = {"user", "#body"})
    public String byBody(@RequestBody String body) {
        return body;
    }

    @GetMapping("/loop/mono")
    @RateLimited("work")
    public Mono<String> loop(@RequestParam int times) {
        return Flux.range(0, times)
                .delayElements(Duration.ofMillis(1))
                .concatMap(i -> work.run())
                .last();
    }

    @GetMapping("/loop/plain")
    @RateLimited("work")
    public String plainLoop(@RequestParam int times) {
        return IntStream.range(0, times).mapToObj(i -> work.runHere()).collect(Collectors.joining());
    }

    @GetMapping("/cached")
    @RateLimited(value = "annotated", fallback = "cached")
    public Mono<String> fresh() {
        return Mono.just("fresh");
    }

    Mono<String> cached(Decision refusal) {
        return Mono.just("cached " + refusal.getReason());
    }

    @GetMapping(path = "/slots/annotated", produces = "text/event-stream")
    @RateLimited("slots")
    public Flux<String> annotatedStream() {
        return stream();
    }

    @GetMapping(path = "/slots/filtered", produces = "text/event-stream")
    public Flux<String> stream() {
        Sinks.Many<String> sink = Sinks.many().unicast().onBackpressureBuffer();
        STREAMS.add(sink);
        return sink.asFlux();
    }

    @GetMapping(path = "/metered/flux", produces = "text/event-stream")
    @RateLimited(value = "tokens", cost = "50", settle = "#result")
    public Flux<Long> metered() {
        return Flux.range(1, 20).map(Long::valueOf);
    }

    @GetMapping(path = "/metered/entity", produces = "text/event-stream")
    @RateLimited(value = "tokens", cost = "50", settle = "#result")
    public ResponseEntity<Flux<Long>> meteredEntity() {
        return ResponseEntity.ok().header("Own", "kept").body(Flux.range(1, 20).map(Long::valueOf));
    }

    record Form(String user) {}

    @RequestMapping("/form")
    public String form(Form form) {
        return form.user();
    }

    @GetMapping("/orders/{id}")
    public String order() {
        return "order";
    }
}
