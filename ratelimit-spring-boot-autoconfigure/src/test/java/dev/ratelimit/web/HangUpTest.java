package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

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
}
