package dev.ratelimit.servlet;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody;

class ConcurrencyTest {
    private static final BlockingQueue<Runnable> FINISHERS = new LinkedBlockingQueue<>();

    @AutoClose
    private static final Node NODE =
            StoreKind.REDIS.withRules("""
            filtered: {match: /filtered/**, limit: 1 concurrent, key: "param:caller"}
            annotated: {limit: 1 concurrent, key: "param:caller"}
            """).with(Filtered.class, Annotated.class).web();

    // A response can arrive just before its slot is freed, so no two tests share a caller.
    private final String asCaller = "?caller=" + UUID.randomUUID();

    static class Work {
        @GetMapping("/quick")
        public String quick() {
            return "done";
        }

        @GetMapping("/broken")
        public String broken() {
            throw new IllegalStateException("broken on purpose");
        }

        @GetMapping("/blocking")
        public String blocking() {
            return future().join();
        }

        @GetMapping("/future")
        public CompletableFuture<String> future() {
            CompletableFuture<String> result = new CompletableFuture<>();
            FINISHERS.add(() -> result.complete("done"));
            return result;
        }

        @GetMapping("/deferred")
        public DeferredResult<String> deferred() {
            DeferredResult<String> result = new DeferredResult<>();
            FINISHERS.add(() -> result.setErrorResult(new IllegalStateException("broken on purpose")));
            return result;
        }

        @GetMapping("/stream")
        public StreamingResponseBody stream() {
            return out -> {
                while (true) {
                    out.write(new byte[8192]);
                    out.flush();
                }
            };
        }
    }

    @RestController
    @RequestMapping("/filtered")
    static class Filtered extends Work {}

    @RestController
    @RequestMapping("/annotated")
    @RateLimited("annotated")
    static class Annotated extends Work {}

    @ParameterizedTest
    @CsvSource({
        "/filtered,/blocking,200",
        "/filtered,/future,200",
        "/filtered,/deferred,500",
        "/annotated,/blocking,200",
        "/annotated,/future,200",
        "/annotated,/deferred,500"
    })
    void aSlotIsHeldUntilTheWorkEnds(String entrance, String path, int status) throws InterruptedException {
        CompletableFuture<Http.Reply> running =
                CompletableFuture.supplyAsync(() -> NODE.get(entrance + path + asCaller));
        Runnable finish = requireNonNull(FINISHERS.poll(20, TimeUnit.SECONDS));
        assertThat(NODE.statuses(2, entrance + "/quick" + asCaller)).containsOnly(429);
        finish.run();
        assertThat(running.join().status()).isEqualTo(status);
        assertFreedWithoutLapsing(entrance);
    }

    @ParameterizedTest
    @ValueSource(strings = {"/filtered", "/annotated"})
    void anExceptionOrAClientThatHangsUpFreesTheSlot(String entrance) throws IOException {
        assertThat(NODE.statuses(3, entrance + "/broken" + asCaller)).containsOnly(500);
        try (Socket client = new Socket(InetAddress.getLoopbackAddress(), NODE.port())) {
            client.getOutputStream()
                    .write(("GET " + entrance + "/stream" + asCaller + " HTTP/1.1\r\nHost: localhost\r\n\r\n")
                            .getBytes(StandardCharsets.US_ASCII));
            assertThat(client.getInputStream().readNBytes(12)).asString().endsWith("200");
            assertThat(NODE.get(entrance + "/quick" + asCaller).status()).isEqualTo(429);
        }
        assertFreedWithoutLapsing(entrance);
    }

    /** A slot that was merely forgotten would lapse after at least ten seconds. */
    private void assertFreedWithoutLapsing(String entrance) {
        await().pollInterval(Duration.ofMillis(10))
                .atMost(Duration.ofSeconds(9))
                .until(() -> NODE.get(entrance + "/quick" + asCaller).status() == 200);
    }
}
