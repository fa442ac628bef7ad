package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.SharedRedis;
import dev.ratelimit.testing.TestClock;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.time.Clock;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Primary;
import org.springframework.security.crypto.bcrypt.BCryptPasswordEncoder;
import org.springframework.security.crypto.password.PasswordEncoder;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;

/** The four policies, end to end, on real Redis and real Spring Security. */
@SpringBootTest(
        webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT,
        properties = {
            "ratelimit.timeout=20s",
            "ratelimit.redis.clock=application",
            "ratelimit.headers=x-ratelimit,draft-10",
            "ratelimit.namespace=${random.uuid}"
        })
class RecipesTest {
    private static final TestClock CLOCK = new TestClock();
    private static final AtomicInteger PASSWORD_CHECKS = new AtomicInteger();
    private static final List<String> SPELLINGS = List.of("demo", "DEMO", " Demo", "demo  ", "\tdeMo");

    private final Http http;

    RecipesTest(@LocalServerPort int port) {
        this.http = new Http(port);
    }

    @TestConfiguration
    static class Instruments {
        @Bean
        Clock clock() {
            return CLOCK;
        }

        @Bean
        @Primary
        PasswordEncoder countingEncoder() {
            return new BCryptPasswordEncoder(4) {
                @Override
                protected boolean matchesNonNull(String raw, String encoded) {
                    PASSWORD_CHECKS.incrementAndGet();
                    return super.matchesNonNull(raw, encoded);
                }
            };
        }
    }

    @DynamicPropertySource
    static void redis(DynamicPropertyRegistry properties) {
        properties.add("spring.data.redis.url", () -> SharedRedis.URL);
        properties.add("ratelimit.store", () -> "redis");
    }

    @BeforeEach
    void startAfresh() {
        CLOCK.advance(Duration.ofDays(1));
        PASSWORD_CHECKS.set(0);
    }

    @Test
    void tiersPointsAndConcurrency() {
        assertThat(Parallel.count(
                        8,
                        70,
                        i -> http.get("/repos/a/issues", "X-API-Key", "made-up-" + i)
                                        .status()
                                == 200))
                .isEqualTo(60);
        assertThat(http.get("/repos/a/issues", "X-API-Key", "free-key").header("RateLimit-Policy"))
                .contains("q=5000;w=3600", "q=100;qu=\"concurrent-requests\"");
        Http.Reply enterprise = http.get("/repos/a/issues", "X-API-Key", "enterprise-key");
        assertThat(enterprise.header("RateLimit-Policy")).contains("q=15000;w=3600");
        assertThat(enterprise.header("X-RateLimit-Limit"))
                .as("a rate, and not the 100 slots")
                .isEqualTo("900");
        assertThat(Parallel.count(
                        8,
                        200,
                        i -> http.send("POST", "/repos/" + i + "/issues", "", "X-API-Key", "free-key")
                                        .status()
                                == 200))
                .isEqualTo(180);
        assertThat(http.get("/repos/a/issues", "X-API-Key", "free-key").header("RateLimit"))
                .contains("\"tiers-1h\";r=4818", "\"points\";r=898");
    }

    @Test
    void aCalculatedCostIsRefunded() {
        assertThat(http.get("/shop/products?first=249").remaining()).isEqualTo("750");
        assertThat(http.get("/shop/products?first=0").remaining()).isEqualTo("995");
        Http.Reply tooBig = http.get("/shop/products?first=1000");
        assertThat(List.of(tooBig.status(), tooBig.header("Retry-After"))).isEqualTo(List.of(429, ""));
    }

    @Test
    void requestsAndTokensAreBothLimited() {
        BiFunction<String, Integer, Http.Reply> complete = (text, maxTokens) -> http.send(
                "POST",
                "/completions",
                "{\"text\":\"" + text + "\",\"maxTokens\":" + maxTokens + "}",
                "Content-Type",
                "application/json");
        assertThat(complete.apply("a ".repeat(10_000), 15_000).status()).isEqualTo(200);
        assertThat(complete.apply("a", 10_000).body()).contains("[\"llm-tokens\"]");
        assertThat(Parallel.count(4, 60, i -> complete.apply("a", 100).status() == 200))
                .isEqualTo(49);
    }

    @Test
    void ofFiftyParallelWrongFormPasswordsFiveAreChecked() {
        BiFunction<String, String, Http.Reply> login = loginForm();
        List<Integer> statuses = Parallel.map(
                50, 50, i -> login.apply(SPELLINGS.get(i % 5), "wrong").status());
        assertThat(PASSWORD_CHECKS).hasValue(5);
        assertThat(statuses).containsOnly(302, 429);
        assertThat(login.apply("demo", "demo-password").header("Retry-After")).isEqualTo("900");
        assertThat(login.apply("someone-else", "wrong").status()).isEqualTo(302);
    }

    @Test
    void onlyWrongFormPasswordsCount() {
        BiFunction<String, String, Http.Reply> login = loginForm();
        IntStream.range(0, 4)
                .forEach(i -> assertThat(login.apply("demo", "wrong").header("Location"))
                        .endsWith("?error"));
        IntStream.range(0, 6)
                .forEach(i -> assertThat(
                                loginForm().apply("demo", "demo-password").header("Location"))
                        .endsWith("/"));
    }

    @Test
    void itHasNoWarnings() {
        String overview =
                http.get("/actuator/ratelimit", "X-API-Key", "operator-key").body();
        assertThat(JsonPath.<List<String>>read(overview, "$.warnings")).isEmpty();
    }

    @Test
    void onlyAnOperatorMayReadTheEndpoints() {
        for (String path : List.of(
                "ratelimit",
                "ratelimit/llm-requests",
                "%72atelimit/llm-requests",
                "ratelimitcallers",
                "ratelimitpage")) {
            String at = "/actuator/" + path;
            assertThat(http.get(at).status()).as(path).isIn(401, 403);
            assertThat(http.get(at, "X-API-Key", "free-key").status()).as(path).isEqualTo(403);
            assertThat(http.get(at, "X-API-Key", "operator-key").status())
                    .as(path)
                    .isEqualTo(200);
        }
        assertThat(JsonPath.<Map<String, Object>>read(http.get("/rules").body(), "$.rules.hello"))
                .containsOnlyKeys("algorithm", "match", "mode");
    }

    @Test
    void onlyAnOperatorMayLiftALimit() {
        assertThat(Stream.of("free-key", "operator-key")
                        .map(key -> http.send(
                                        "POST",
                                        "/actuator/ratelimit/shop",
                                        "{\"caller\":\"user=free-user\",\"limit\":\"unlimited\"}",
                                        "X-API-Key",
                                        key,
                                        "Content-Type",
                                        "application/json")
                                .status()))
                .containsExactly(403, 200);
    }

    @Test
    void ofFiftyParallelWrongBasicPasswordsFiveAreChecked() {
        BiFunction<String, String, Integer> login =
                (user, password) -> http.send("POST", "/token", "", "Authorization", Http.basic(user, password))
                        .status();
        IntStream.range(0, 10)
                .forEach(i -> assertThat(login.apply("demo", "demo-password")).isEqualTo(200));
        PASSWORD_CHECKS.set(0);
        assertThat(Parallel.map(50, 50, i -> login.apply(SPELLINGS.get(i % 5), "wrong")))
                .containsOnly(401, 429);
        assertThat(PASSWORD_CHECKS).hasValue(5);
    }

    private BiFunction<String, String, Http.Reply> loginForm() {
        Http.Reply page = http.get("/login");
        String token = page.body().replaceAll("(?s).*name=\"_csrf\"[^>]*value=\"([^\"]+)\".*", "$1");
        String cookie = page.header("Set-Cookie").split(";")[0];
        return (user, password) -> http.send(
                "POST",
                "/login",
                "username=" + URLEncoder.encode(user, StandardCharsets.UTF_8) + "&password=" + password + "&_csrf="
                        + token,
                "Cookie",
                cookie,
                "Content-Type",
                "application/x-www-form-urlencoded");
    }
}
