package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpServer;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.client.RateLimitInterceptor;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.SharedRedis;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.context.annotation.Bean;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;
import org.springframework.web.client.RestClient;

/** The paid API and the partner's recipe, end to end, on real Redis. */
@SpringBootTest(
        webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT,
        properties = {
            "ratelimit.timeout=20s",
            "ratelimit.store=redis",
            "ratelimit.rules.monthly-tokens.ledger=${random.uuid}",
            "ratelimit.redis.clock=application",
            "ratelimit.namespace=${random.uuid}",
            "ratelimit.rules.naive.limit=10/s"
        })
class PaidApiTest {
    private static final TestClock CLOCK = new TestClock();

    private final Http http;

    PaidApiTest(@LocalServerPort int port) {
        this.http = new Http(port);
    }

    @TestConfiguration
    static class Time {
        @Bean
        Clock clock() {
            return CLOCK;
        }
    }

    @DynamicPropertySource
    static void redis(DynamicPropertyRegistry properties) {
        properties.add("spring.data.redis.url", () -> SharedRedis.URL);
    }

    private String usage(String user) {
        return http.get("/v1/usage", "X-API-Key", user + "-key").body();
    }

    private String batch(String user, int tokens) {
        return http.send("POST", "/v1/batches?tokens=" + tokens, "", "X-API-Key", user + "-key")
                .body();
    }

    @Test
    void anOrganisationsMembersAndItsWorkerSpendOneBudgetAreWarnedAndBilled(@Autowired Rollover rollover) {
        assertThat(http.get("/v1/stream?maxTokens=500", "X-API-Key", "ann-key").body())
                .contains("\"used\":20")
                .doesNotContain("\"used\":21");
        Waits.until("the stream is settled", () -> usage("bob").contains("\"limit\":1000,\"remaining\":980"));
        assertThat(usage("ann")).contains("\"remaining\":980", "\"warnings\":[]");

        assertThat(batch("bob", 780)).isEqualTo("true");
        Waits.until("they are warned", () -> usage("ann").contains("You have used 80%"));
        assertThat(batch("ann", 701)).isEqualTo("false");
        assertThat(http.get("/v1/stream?maxTokens=701", "X-API-Key", "ann-key").status())
                .isEqualTo(429);
        assertThat(usage("ann")).contains("\"remaining\":200");

        String payment = "{\"id\": \"pay-1\", \"organisation\": \"acme\", \"tokens\": 100}";
        assertThat(Stream.of("ann", "payments", "payments")
                        .map(user -> http.send(
                                "POST",
                                "/webhooks/payments",
                                payment,
                                "X-API-Key",
                                user + "-key",
                                "Content-Type",
                                "application/json"))
                        .map(reply -> reply.status() == 200 ? reply.body() : "" + reply.status()))
                .containsExactly("403", "true", "false");
        assertThat(batch("ann", 350)).isEqualTo("true");
        assertThat(statement())
                .contains("\"end\":\"2030-01-31T09:00:00Z", "\"used\":1150", "\"creditUsed\":100", "\"overage\":50");
        String export = "/actuator/ratelimit/monthly-tokens/statements?from=2030-01-01&to=2030-02-01";
        assertThat(http.get(export, "X-API-Key", "ann-key").status()).isEqualTo(403);
        assertThat(http.get(export, "X-API-Key", "operator-key", "Accept", "text/csv")
                        .body())
                .contains(",1000,1150,100,50,0,false");

        CLOCK.set(Instant.parse("2030-02-01T00:00:00Z"));
        assertThat(batch("ann", 400)).isEqualTo("true");
        CLOCK.set(Instant.parse("2030-02-28T10:05:00Z"));
        rollover.rollOver();
        rollover.rollOver();
        assertThat(statement()).contains("\"used\":0", "\"creditLeft\":600");
        assertFailuresCorrectionsAndACancellation();
    }

    private void assertFailuresCorrectionsAndACancellation() {
        assertThat(http.get("/v1/stream?maxTokens=500&words=0&fails=true", "X-API-Key", "ann-key")
                        .status())
                .isEqualTo(500);
        assertThat(batch("ann", 30)).isEqualTo("true");
        assertThat(post(
                        "operator",
                        "/actuator/ratelimit/monthly-tokens/adjustments",
                        "{'customer': 'acme', 'id': 't', 'units': -5, 'reason': 'Our fault'}"))
                .contains("true");
        Waits.until("the failure is settled", () -> statement().contains("\"reserved\":0"));
        assertThat(http.get("/v1/days", "X-API-Key", "ann-key").body()).isEqualTo("{\"2030-02-28\":25}");
        assertThat(post("payments", "/webhooks/cancellations", "{'organisation': 'acme'}"))
                .contains("\"used\":25", "\"end\":\"2030-02-28T10:05:00Z");
    }

    private String post(String user, String path, String json) {
        return http.send(
                        "POST",
                        path,
                        json.replace('\'', '"'),
                        "X-API-Key",
                        user + "-key",
                        "Content-Type",
                        "application/json")
                .body();
    }

    private String statement() {
        return http.get("/v1/statement", "X-API-Key", "bob-key").body();
    }

    @Test
    void aContractReplacesThePlanUnlessItsRowIsBad() {
        assertThat(usage("eve")).contains("\"limit\":5000");
        assertThat(usage("ian")).contains("\"limit\":1000");
        assertThat(http.get("/v1/stream?maxTokens=5", "X-API-Key", "ian-key").status())
                .isEqualTo(200);
    }

    @Test
    void someoneWithNoOrganisationIsRefused() {
        assertThat(Stream.of("/v1/stream?maxTokens=5", "/v1/usage")
                        .map(path -> http.get(path).status()))
                .containsOnly(403);
    }

    @ParameterizedTest
    @CsvSource({"partner,1,10", "naive,10,19"})
    void thePartnerCountsTenCallsInItsFirstSecondOnlyWithABurstOfOne(
            String rule, int atOnce, int inOneSecond, @Autowired RateLimiter rateLimiter) throws IOException {
        AtomicInteger received = new AtomicInteger();
        HttpServer partner = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        partner.createContext("/", exchange -> {
            received.incrementAndGet();
            exchange.sendResponseHeaders(204, -1);
        });
        partner.start();
        ExecutorService callers = Executors.newCachedThreadPool();
        try {
            RestClient client = RestClient.builder()
                    .requestInterceptor(new RateLimitInterceptor(rateLimiter, rule))
                    .build();
            for (int i = 0; i < 25; i++) {
                callers.execute(() -> client.get()
                        .uri("http://127.0.0.1:" + partner.getAddress().getPort())
                        .retrieve()
                        .toBodilessEntity());
            }
            for (int tenth = 0; tenth < 10; tenth++) {
                CLOCK.advanceMillis(tenth == 0 ? 0 : 100);
                int due = atOnce + tenth;
                Waits.until(due + " calls have come", () -> received.get() >= due);
            }
            CLOCK.advanceMillis(99);
            Waits.sleep(Duration.ofMillis(300));
            assertThat(received).hasValue(inOneSecond);
        } finally {
            callers.shutdownNow();
            partner.stop(0);
        }
    }
}
