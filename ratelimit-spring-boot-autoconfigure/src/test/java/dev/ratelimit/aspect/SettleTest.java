package dev.ratelimit.aspect;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.context.request.async.WebAsyncTask;
import org.springframework.web.servlet.mvc.method.annotation.SseEmitter;
import org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody;

/** Each of Spring MVC's asynchronous return types estimates 50 tokens, and then uses 20. */
class SettleTest {
    private static final Executor LATER = CompletableFuture.delayedExecutor(20, TimeUnit.MILLISECONDS);

    @AutoClose
    private static final Node NODE = StoreKind.REDIS
            .withRules("tokens: {key: 'header:K', limit: [100/day, 1 concurrent]}")
            .clock(new TestClock())
            .with(Endpoints.class)
            .web();

    private final String key = UUID.randomUUID().toString();

    public record Chunk(int total) {}

    @RestController
    static class Endpoints {
        @GetMapping("/future")
        @RateLimited(value = "tokens", cost = "50", settle = "#result")
        public CompletableFuture<Integer> future() {
            return CompletableFuture.supplyAsync(() -> 20, LATER);
        }

        @GetMapping("/callable")
        @RateLimited(value = "tokens", cost = "50", settle = "#result")
        public Callable<Integer> callable() {
            return () -> 20;
        }

        @GetMapping("/task")
        @RateLimited(value = "tokens", cost = "50", settle = "#result")
        public WebAsyncTask<Integer> task() {
            return new WebAsyncTask<>(60_000, () -> 20);
        }

        @GetMapping("/deferred")
        @RateLimited(value = "tokens", cost = "50", settle = "#result")
        public DeferredResult<Integer> deferred() {
            DeferredResult<Integer> result = new DeferredResult<>();
            LATER.execute(() -> result.setResult(20));
            return result;
        }

        @GetMapping("/events")
        @RateLimited(value = "tokens", cost = "50", settle = "#result.total")
        public ResponseEntity<SseEmitter> events() throws IOException {
            SseEmitter emitter = new SseEmitter();
            emitter.send(new Chunk(1));
            LATER.execute(() -> {
                try {
                    emitter.send(
                            SseEmitter.event().name("last").data(new Chunk(20)).id("2"));
                    emitter.send(SseEmitter.event().comment("no data"));
                    emitter.complete();
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            });
            return ResponseEntity.ok(emitter);
        }

        @GetMapping("/bytes")
        @RateLimited(value = "tokens", cost = "50", settle = "#sent.get()")
        public StreamingResponseBody bytes(
                @Value("#{new java.util.concurrent.atomic.AtomicInteger()}") AtomicInteger sent,
                @RequestParam(defaultValue = "false") boolean endless) {
            return out -> {
                sent.set(20);
                do {
                    out.write("20 ".repeat(1000).getBytes(StandardCharsets.UTF_8));
                    out.flush();
                } while (endless);
            };
        }

        /** Spring sends what came before the handler returned in one go, and the client leaves in the middle of that. */
        @GetMapping("/early-events")
        @RateLimited(value = "tokens", cost = "50", settle = "#result.total")
        public SseEmitter earlyEvents() throws IOException {
            SseEmitter emitter = new SseEmitter();
            for (int i = 0; i < 1_000; i++) {
                emitter.send(SseEmitter.event().comment("x".repeat(20_000)).data(new Chunk(20)));
            }
            return emitter;
        }

        @GetMapping("/endless-events")
        @RateLimited(value = "tokens", cost = "50", settle = "#result")
        public SseEmitter endlessEvents() {
            SseEmitter emitter = new SseEmitter();
            LATER.execute(() -> assertThatThrownBy(() -> {
                        while (true) {
                            emitter.send(20);
                        }
                    })
                    .isInstanceOfAny(IOException.class, IllegalStateException.class));
            return emitter;
        }
    }

    private void assertSettledAndFreed() {
        Waits.until(
                "20 are charged, and the slot is free",
                () -> NODE.left("tokens", "header:k=" + key).equals(List.of(80L, 1L)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"/future", "/callable", "/task", "/deferred", "/events", "/bytes"})
    void itSettlesWhenTheWorkEnds(String path) {
        assertThat(NODE.get(path, "K", key).body()).contains("20");
        assertSettledAndFreed();
    }

    @ParameterizedTest
    @ValueSource(strings = {"/bytes?endless=true", "/endless-events", "/early-events"})
    void itSettlesWhenTheClientHangsUp(String path) throws IOException {
        try (Socket client = NODE.open(path, "K: " + key)) {
            assertThat(client.getInputStream().readNBytes(100_000)).asString().contains("200");
            assertThat(NODE.left("tokens", "header:k=" + key)).containsExactly(50L, 0L);
        }
        assertSettledAndFreed();
    }
}
