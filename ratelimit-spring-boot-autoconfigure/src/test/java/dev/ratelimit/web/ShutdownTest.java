package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Arrivals;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** A graceful shutdown answers everybody who is waiting for a turn. */
class ShutdownTest {
    private static final String RULES = """
            token-far: {match: /token/far, limit: 1/2m, max-wait: 10m, algorithm: token-bucket}
            leaky-far: {match: /leaky/far, limit: 1/2m, max-wait: 10m, algorithm: leaky-bucket}
            token-soon: {match: /token/soon, limit: 1/2s, max-wait: 10m, algorithm: token-bucket}
            leaky-soon: {match: /leaky/soon, limit: 1/2s, max-wait: 10m, algorithm: leaky-bucket}
            """;
    private static final List<String> FAR = List.of("/token/far", "/leaky/far", "/annotated/far");
    private static final List<String> SOON = List.of("/token/soon", "/leaky/soon", "/annotated/soon");

    private record Waiter(String path, Socket client) {}

    @RestController
    static class Handlers {
        @GetMapping("/annotated/far")
        @RateLimited(limit = "1/2m", maxWait = "10m")
        public String far() {
            return "ok";
        }

        @GetMapping("/annotated/soon")
        @RateLimited(limit = "1/2s", maxWait = "10m")
        public String soon() {
            return "ok";
        }
    }

    @ParameterizedTest
    @CsvSource({"TOMCAT,REDIS", "JETTY,MEMORY", "NETTY,MEMORY", "NETTY,REDIS"})
    @Tag("tools")
    void aWaiterIsServedIfItsTurnComesInTimeAndIsOtherwiseToldAtOnce(Server server, StoreKind store)
            throws IOException {
        List<Waiter> waiters = new ArrayList<>();
        long closing;
        try (Node node = store.withRules(RULES)
                .set("server.shutdown=graceful", "spring.lifecycle.timeout-per-shutdown-phase=30s")
                .on(server)
                .with(Handlers.class, Arrivals.on(server))
                .web()) {
            for (String path : FAR) {
                line(node, path, 3, waiters);
            }
            for (String path : SOON) {
                line(node, path, 1, waiters);
            }
            node.bean(Arrivals.class).awaitRequests(FAR.size() + SOON.size() + waiters.size());
            // Time to join their lines. One that joins during the shutdown is owed the same answer.
            Waits.sleep(Duration.ofMillis(200));
            closing = System.nanoTime();
        }
        Duration took = Duration.ofNanos(System.nanoTime() - closing);

        SoftAssertions softly = new SoftAssertions();
        for (Waiter waiter : waiters) {
            try (Socket client = waiter.client()) {
                softly.assertThat(Http.statusOn(client))
                        .as(waiter.path())
                        .isEqualTo(SOON.contains(waiter.path()) ? 200 : 503);
            }
        }
        softly.assertThat(took).as("the shutdown").isLessThan(Duration.ofSeconds(20));
        softly.assertAll();
    }

    /** Spends the path's limit, and sends so many more. */
    private static void line(Node node, String path, int length, List<Waiter> waiters) throws IOException {
        assertThat(node.get(path).status()).isEqualTo(200);
        for (int i = 0; i < length; i++) {
            waiters.add(new Waiter(path, node.open(path, "Connection: close")));
        }
    }
}
