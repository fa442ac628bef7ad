package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** No client can change how its own request counts by hanging up. */
class HangUpTest {
    private static final String FORM = "application/x-www-form-urlencoded";

    @Test
    void aVerdictThatComesAfterItsRequestClearsNoWrongPasswords() throws IOException {
        String guess = "username=maria&password=wrong";
        try (RedisProcess redis = new RedisProcess().start();
                FaultyLink link = new FaultyLink(redis.port());
                Node node = Node.withRules("""
                        logins:
                          match: POST /login
                          key: param:username
                          algorithm: sliding-log
                          limit: 5/15m
                          count: failures
                          reset-on-success: true
                        """)
                        .redis(link.url())
                        .on(Server.NETTY)
                        .secured()
                        .with(StackSecurity.OnWebFlux.class)
                        .web()) {
            assertThat(Stream.generate(() -> node.send("POST", "/login", guess, "Content-Type", FORM)
                                    .status())
                            .limit(4))
                    .containsOnly(302);

            link.delayReplies(Duration.ofMillis(500));
            try (Socket client = new Socket(InetAddress.getLoopbackAddress(), node.port())) {
                client.getOutputStream()
                        .write(("POST /login HTTP/1.1\r\nHost: localhost\r\nContent-Type: " + FORM
                                        + "\r\nContent-Length: " + guess.length() + "\r\n\r\n" + guess)
                                .getBytes(StandardCharsets.US_ASCII));
                Waits.sleep(Duration.ofMillis(100));
            }
            Waits.until("the verdict has come", () -> node.count("ratelimit.decisions", "outcome", "allowed") == 5);

            assertThat(Stream.generate(() -> node.send("POST", "/login", guess, "Content-Type", FORM)
                                    .status())
                            .limit(2))
                    .endsWith(429);
        }
    }

    @RestController
    static class Reports {
        // More than the sockets hold, so that it is still being written when the client leaves.
        private static final byte[] REPORT = new byte[32 << 20];

        @GetMapping("/filtered")
        public byte[] filtered() {
            return REPORT;
        }

        @GetMapping("/filtered/later")
        public CompletableFuture<byte[]> later() {
            return CompletableFuture.supplyAsync(() -> REPORT);
        }

        @GetMapping("/annotated")
        @RateLimited("served")
        @RateLimited("failed")
        @RateLimited("slots")
        public byte[] annotated() {
            return REPORT;
        }
    }

    static class Exporter {

        /** Its exception doesn't tell that the client has left. */
        @RateLimited("service")
        public void export(HttpServletResponse response) {
            try {
                while (true) {
                    response.getOutputStream().write(new byte[8192]);
                }
            } catch (IOException e) {
                throw new IllegalStateException("The export failed");
            }
        }

        @RateLimited(value = "service", key = "global")
        public String sleep(CountDownLatch began) {
            try {
                began.countDown();
                new CountDownLatch(1).await();
                return "never";
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }

        @RateLimited(value = "estimated", key = "global", cost = "2", settle = "#result ?: 0")
        public CompletableFuture<Integer> later() {
            return new CompletableFuture<>();
        }
    }

    @RestController
    static class Exports {
        private final Exporter exporter;

        Exports(Exporter exporter) {
            this.exporter = exporter;
        }

        @GetMapping("/export")
        @RateLimited("handler")
        public void export(HttpServletResponse response) {
            exporter.export(response);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "JETTY"})
    void aHangUpIsNoFailureWhateverTheApplicationThrowsForIt(Server server) throws IOException {
        try (Node node = StoreKind.MEMORY
                .withRules("""
        filter: {match: /export, key: "header:K", limit: 2/day, count: successes}
        handler: {key: "header:K", limit: 2/day, count: successes}
        service: {key: "header:K", limit: 2/day, count: successes}
        slots: {match: /export, key: "header:K", limit: 1 concurrent}
        estimated: {limit: 2/day}
        """)
                .on(server)
                .with(Exporter.class, Exports.class)
                .web()) {
            Socket client = node.open("/export", "K: a");
            assertThat(Http.statusOn(client)).isEqualTo(200);
            Http.hangUp(client);
            Waits.until("it has ended", () -> node.left("slots", "header:k=a").get(0) == 1);
            assertThat(List.of("filter", "handler", "service"))
                    .allMatch(rule -> node.left(rule, "header:k=a").get(0) == 1);
        }
    }

    @Test
    void workThatIsInterruptedOrCancelledStaysCharged() throws InterruptedException {
        try (Node node = StoreKind.MEMORY
                .withRules("{service: {limit: 1/day, count: successes}, estimated: {limit: 2/day}}")
                .with(Exporter.class)
                .plain()) {
            Exporter exporter = node.bean(Exporter.class);
            CountDownLatch began = new CountDownLatch(1);
            Thread worker = new Thread(() -> assertThatIllegalStateException().isThrownBy(() -> exporter.sleep(began)));
            worker.start();
            began.await();
            worker.interrupt();
            worker.join();
            assertThat(node.left("service", "global=")).containsExactly(0L);

            exporter.later().cancel(true);
            assertThat(node.left("estimated", "global=")).containsExactly(0L);
        }
    }

    @ParameterizedTest
    @EnumSource
    void anAnswerThatIsCutOffCountsAsTheAnswerThatItWas(Server server) throws IOException {
        try (Node node =
                StoreKind.MEMORY.withRules("""
                        served: {match: /filtered/**, key: "header:K", limit: 2/day, count: successes}
                        failed: {match: /filtered/**, key: "header:K", limit: 2/day, count: failures}
                        slots: {match: /**, key: "header:K", limit: 1 concurrent}
                        """).on(server).with(Reports.class).web()) {
            for (String path : List.of("/filtered", "/filtered/later", "/annotated")) {
                for (int request = 0; request < 2; request++) {
                    try (Socket client = node.open(path, "K: " + path)) {
                        assertThat(client.getInputStream().readNBytes(12))
                                .asString()
                                .endsWith("200");
                        client.setSoLinger(true, 0);
                    }
                    Waits.until(
                            path + " has ended as no failure",
                            () -> node.left("slots", "header:k=" + path).get(0) == 1
                                    && node.left("failed", "header:k=" + path).get(0) == 2);
                }
                assertThat(node.statuses(1, path, "K", path)).as(path).containsExactly(429);
            }
        }
    }
}
