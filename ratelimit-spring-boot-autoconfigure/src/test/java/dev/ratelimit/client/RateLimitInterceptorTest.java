package dev.ratelimit.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpServer;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.web.client.HttpClientErrorException;
import org.springframework.web.client.RestClient;
import org.springframework.web.client.RestTemplate;

class RateLimitInterceptorTest {
    private static final String SERVE = "serve";

    private final TestClock clock = new TestClock();
    private final NodeBuilder builder = StoreKind.REDIS
            .withRules(
                    "{paced: {limit: 1/10s}, patient: {limit: 1/10s, max-wait: 60s}, wide: {limit: [100/s, 1 concurrent]}}")
            .clock(clock);
    private final List<Duration> pauses = new ArrayList<>();
    // Each is a 429's Retry-After, empty for none.
    private final Queue<String> script = new ConcurrentLinkedQueue<>();
    private final List<String> bodies = new CopyOnWriteArrayList<>();
    private final HttpServer server;

    @AutoClose
    private final Node node = builder.plain();

    RateLimitInterceptorTest() throws IOException {
        server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", exchange -> {
            bodies.add(new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8));
            String retryAfter = Objects.requireNonNullElse(script.poll(), SERVE);
            if (!retryAfter.isEmpty()) {
                exchange.getResponseHeaders().add("Retry-After", retryAfter);
            }
            exchange.sendResponseHeaders(retryAfter.equals(SERVE) ? 200 : 429, -1);
            exchange.close();
        });
        server.start();
    }

    @AfterEach
    void stop() {
        server.stop(0);
    }

    private RateLimitInterceptor interceptor(Node on, String rule, int maxWaitSeconds) {
        return new RateLimitInterceptor(on.limiter(), rule, 4, Duration.ofSeconds(maxWaitSeconds), clock, pause -> {
            pauses.add(pause);
            clock.advance(pause);
        });
    }

    private int call(RateLimitInterceptor interceptor) {
        return RestClient.builder()
                .requestFactory(new JdkClientHttpRequestFactory())
                .requestInterceptor(interceptor)
                .build()
                .post()
                .uri("http://127.0.0.1:" + server.getAddress().getPort())
                .body("payload")
                .exchange((request, response) -> response.getStatusCode().value());
    }

    @Test
    void nodesShareOnePaceAndGiveUpAtTheLongestWait() {
        try (Node other = builder.plain()) {
            assertThat(List.of(call(interceptor(node, "paced", 30)), call(interceptor(other, "paced", 30))))
                    .containsOnly(200);
            assertThat(pauses).containsExactly(Duration.ofSeconds(10));
            assertThatThrownBy(() -> call(interceptor(node, "paced", 9)))
                    .isInstanceOf(RateLimitExceededException.class);
            assertThat(bodies).hasSize(2);
        }
    }

    @Test
    void aRulesLongerMaxWaitDoesNotLengthenTheWait() {
        assertThat(call(interceptor(node, "patient", 9))).isEqualTo(200);
        assertThatThrownBy(() -> call(interceptor(node, "patient", 9))).isInstanceOf(RateLimitExceededException.class);
        assertThat(bodies).hasSize(1);
    }

    @Test
    void honoursRetryAfterInSecondsAndAsADateByTheServersClock() {
        script.addAll(List.of(
                "7",
                DateTimeFormatter.RFC_1123_DATE_TIME.format(
                        ZonedDateTime.now(ZoneOffset.UTC).plusSeconds(600))));
        assertThat(call(interceptor(node, "wide", 900))).isEqualTo(200);
        assertThat(pauses.get(0)).hasSeconds(7);
        assertThat(pauses.get(1)).isBetween(Duration.ofSeconds(540), Duration.ofSeconds(601));
        assertThat(bodies).containsExactly("payload", "payload", "payload");
    }

    @Test
    void backsOffExponentiallyUntilTheTriesRunOut() {
        script.addAll(List.of("", "soon", "-5", "", ""));
        assertThat(call(interceptor(node, "wide", 30))).isEqualTo(429);
        assertThat(pauses).hasSize(3);
        IntStream.range(0, 3).forEach(i -> assertThat(pauses.get(i).toMillis()).isBetween(250L << i, 500L << i));
    }

    @Test
    void returnsTheRefusalThroughARestTemplateRatherThanWaitTooLong() {
        script.add("9".repeat(30));
        RestTemplate template = new RestTemplate(new JdkClientHttpRequestFactory());
        template.getInterceptors().add(new RateLimitInterceptor(node.limiter(), "wide"));
        assertThatThrownBy(() -> template.getForObject(
                        "http://127.0.0.1:" + server.getAddress().getPort(), String.class))
                .isInstanceOf(HttpClientErrorException.TooManyRequests.class);
        clock.advance(Duration.ofMinutes(10));
        assertThat(call(interceptor(node, "wide", 0)))
                .as("the slot was freed, and no pause lasts longer")
                .isEqualTo(200);
    }

    @Test
    void aServersPauseHoldsBackTheCallsOfEveryNode() {
        script.add("3");
        try (Node other = builder.plain()) {
            assertThat(call(interceptor(node, "wide", 0))).isEqualTo(429);
            assertThatThrownBy(() -> call(interceptor(other, "wide", 2)))
                    .isInstanceOf(RateLimitExceededException.class);
            assertThat(bodies).hasSize(1);
            assertThat(call(interceptor(other, "wide", 30))).isEqualTo(200);
            assertThat(pauses).containsExactly(Duration.ofSeconds(3));
        }
    }
}
