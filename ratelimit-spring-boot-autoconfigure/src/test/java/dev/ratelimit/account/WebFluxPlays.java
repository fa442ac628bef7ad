package dev.ratelimit.account;

import dev.ratelimit.RateLimited;
import dev.ratelimit.web.ReactiveKeyResolver;
import io.micrometer.context.ContextSnapshotFactory;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Puts on the plays under WebFlux. */
@Configuration(proxyBeanMethods = false)
@Import({Plays.class, WebFluxPlays.Handlers.class})
class WebFluxPlays {
    private static final Executor THREADS = new SimpleAsyncTaskExecutor();
    private static final byte[] OK = "ok".getBytes(StandardCharsets.US_ASCII);

    @RestController
    static class Handlers {
        private final Plays plays;

        Handlers(Plays plays) {
            this.plays = plays;
        }

        @GetMapping({"/play/plain", "/play/late", "/play/intercepted"})
        public Mono<ResponseEntity<Flux<byte[]>>> plain(@RequestHeader("K") String caller) {
            Play play = plays.of(caller);
            return Mono.deferContextual(context -> Mono.fromFuture(
                    play.track(CompletableFuture.supplyAsync(() -> answer(play), knowing(context))), true));
        }

        @GetMapping("/play/annotated")
        @RateLimited("all")
        @RateLimited("slots")
        public ResponseEntity<Flux<byte[]>> annotated(@RequestHeader("K") String caller) {
            return answer(plays.of(caller));
        }

        @GetMapping("/play/shut")
        @RateLimited(value = "all", cost = "3")
        @RateLimited("shut")
        public ResponseEntity<Flux<byte[]>> shut(@RequestHeader("K") String caller) {
            return answer(plays.of(caller));
        }

        @GetMapping("/left")
        public Mono<String> left(@RequestParam List<String> rules) {
            return offTheLoop(() -> plays.left(rules));
        }

        private ResponseEntity<Flux<byte[]>> answer(Play play) {
            HttpStatus status = plays.handle(play);
            Flux<byte[]> body = switch (play.ending) {
                case OK -> Flux.just(play.succeed(OK));
                case LARGE -> Flux.just(play.succeed(Plays.LARGE_ANSWER));
                case CALLABLE -> offTheLoop(() -> plays.finish(play)).thenMany(Flux.just(OK));
                case DEFERRED ->
                    Mono.fromFuture(plays.finishElsewhere(play), true).thenMany(Flux.just(OK));
                case TIMEOUT ->
                    Flux.<byte[]>never()
                            .timeout(
                                    Duration.ofMillis(1),
                                    Flux.error(new ResponseStatusException(HttpStatus.SERVICE_UNAVAILABLE)));
                case ENDLESS -> Flux.generate(sink -> sink.next(play.succeed(new byte[8192])));
                default -> Flux.empty();
            };
            return ResponseEntity.status(status)
                    .contentType(MediaType.APPLICATION_OCTET_STREAM)
                    .body(body.hide());
        }
    }

    private final Plays plays;

    WebFluxPlays(Plays plays) {
        this.plays = plays;
    }

    @Bean
    ReactiveKeyResolver late() {
        return exchange -> Mono.just(playOf(exchange).namedLate());
    }

    @Bean
    @Order(Ordered.HIGHEST_PRECEDENCE)
    WebFilter outermost() {
        return (exchange, chain) -> !isUnder("/play/", exchange)
                ? chain.filter(exchange)
                : Mono.fromFuture(playOf(exchange)::arriving)
                        .then(Mono.defer(() -> chain.filter(exchange)))
                        .doFinally(signal -> playOf(exchange).dispatched.complete(true));
    }

    @Bean
    @Order(Ordered.LOWEST_PRECEDENCE)
    WebFilter innermost(Plays.Work work) {
        return (exchange, chain) -> !isUnder("/play/", exchange)
                ? chain.filter(exchange)
                : Mono.fromFuture(playOf(exchange).passing(Play.Leaving.BEFORE_HANDLER))
                        .then(isUnder("/play/intercepted", exchange) ? work.neverSubscribed() : Mono.empty())
                        .then(Mono.defer(() -> chain.filter(exchange)));
    }

    private Play playOf(ServerWebExchange exchange) {
        return plays.of(exchange.getRequest().getHeaders().getFirst("K"));
    }

    private static boolean isUnder(String path, ServerWebExchange exchange) {
        return exchange.getRequest().getPath().value().startsWith(path);
    }

    /** Runs to its end, also if the request is cancelled. */
    private static <T> Mono<T> offTheLoop(Supplier<T> work) {
        return Mono.deferContextual(
                context -> Mono.fromFuture(CompletableFuture.supplyAsync(work, knowing(context)), true));
    }

    /** Threads that know the caller who is in this Reactor context. */
    private static Executor knowing(Object context) {
        return ContextSnapshotFactory.builder().build().captureFrom(context).wrapExecutor(THREADS);
    }
}
