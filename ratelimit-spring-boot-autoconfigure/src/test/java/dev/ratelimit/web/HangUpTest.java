package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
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
