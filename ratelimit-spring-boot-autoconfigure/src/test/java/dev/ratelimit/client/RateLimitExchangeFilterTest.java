package dev.ratelimit.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Ports;
import dev.ratelimit.testing.StoreKind;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.web.reactive.function.client.WebClient;
import org.springframework.web.reactive.function.client.WebClientRequestException;
import reactor.core.Disposable;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.netty.DisposableServer;

class RateLimitExchangeFilterTest {
    @AutoClose
    private static final Node NODE = StoreKind.REDIS.withRules("""
            roomy: {limit: 1000/s}
            paused: {limit: 1000/s}
            paced: {limit: 1/50ms}
            daily: {limit: 1/day}
            slot: {limit: 1 concurrent}
            """).plain();

    private final Queue<Integer> statuses = new ConcurrentLinkedQueue<>();
    private final AtomicInteger received = new AtomicInteger();
    private volatile String retryAfter = "0";

    @AutoClose("disposeNow")
    private final DisposableServer server = reactor.netty.http.server.HttpServer.create()
            .host("127.0.0.1")
            .handle((request, response) -> {
                received.incrementAndGet();
                return response.status(Objects.requireNonNullElse(statuses.poll(), 200))
                        .header("Retry-After", retryAfter)
                        .sendString(
                                request.uri().equals("/endless")
                                        ? Flux.just("more\n").concatWith(Flux.never())
                                        : Flux.just("ok"));
            })
            .bindNow();

    private WebClient client(String rule) {
        return WebClient.builder()
                .baseUrl("http://127.0.0.1:" + server.port())
                .filter(new RateLimitExchangeFilter(NODE.limiter(), rule, 3, Duration.ofSeconds(30)))
                .build();
    }

    private Mono<Integer> status(String rule) {
        return client(rule)
                .get()
                .exchangeToMono(response -> Mono.just(response.statusCode().value()));
    }

    @Test
    void callsWaitForTheirTurnsUnlessNoneCanComeInTime() {
        long start = System.nanoTime();
        assertThat(Flux.range(0, 6).flatMap(i -> status("paced")).collectList().block())
                .hasSize(6)
                .containsOnly(200);
        assertThat(System.nanoTime() - start).isGreaterThan(TimeUnit.MILLISECONDS.toNanos(249));
        assertThatThrownBy(() -> status("daily").repeat(1).blockLast()).isInstanceOf(RateLimitExceededException.class);
        assertThat(received).hasValue(7);
    }

    @Test
    void aServersRefusalIsRetriedWithinTheBounds() {
        statuses.addAll(List.of(429, 429, 200, 429, 429, 429, 429));
        assertThat(status("roomy").repeat(1).collectList().block()).containsExactly(200, 429);
        retryAfter = "120";
        assertThat(status("paused").block()).isEqualTo(429);
        assertThatThrownBy(() -> status("paused").block())
                .as("the pause holds for other calls too")
                .isInstanceOf(RateLimitExceededException.class);
        assertThat(received).hasValue(7);
    }

    @Test
    void aSlotIsHeldUntilTheBodyEndsOrTheCallFails() {
        assertThat(Flux.range(0, 5).flatMap(i -> status("slot")).collectList().block())
                .hasSize(5)
                .containsOnly(200);
        CompletableFuture<String> first = new CompletableFuture<>();
        Disposable reading = client("slot")
                .get()
                .uri("/endless")
                .retrieve()
                .bodyToFlux(String.class)
                .subscribe(first::complete);
        first.join();
        assertThat(NODE.left("slot", "key=outgoing")).containsExactly(0L);
        reading.dispose();

        Mono<?> unreachable = client("slot")
                .get()
                .uri("http://127.0.0.1:" + Ports.free())
                .retrieve()
                .toBodilessEntity();
        assertThatThrownBy(() -> unreachable.retry(1).block()).isInstanceOf(WebClientRequestException.class);
        assertThat(status("slot").block()).isEqualTo(200);
    }
}
