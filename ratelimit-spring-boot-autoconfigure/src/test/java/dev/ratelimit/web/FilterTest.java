package dev.ratelimit.web;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.WebFilter;
import org.springframework.web.servlet.ModelAndView;
import reactor.core.publisher.Mono;

/** The same rules give the same answers on both web stacks and both stores. */
@ParameterizedClass
@CsvSource({"MEMORY,TOMCAT", "REDIS,TOMCAT", "MEMORY,NETTY", "REDIS,NETTY"})
class FilterTest {
    private static final String RULES = """
            basic: {match: /basic/**, except: /basic/free, limit: 2/min}
            slow: {match: /slow, limit: 1/10s}
            reads: {match: GET /reads, limit: 2/min}
            several: {match: /several, limit: [10/s burst 20, 3/h, 5 concurrent]}
            each: {match: /shared, key: "header:K", limit: 5/min}
            all: {match: /shared, key: global, limit: 10/min, algorithm: sliding-log}
            header: {match: /header, key: "header:K", limit: 2/min}
            either: {match: /either, key: "header:K | lower(param:k)", limit: 1/min}
            pair: {match: /pair, key: ["header:A", "header:B"], limit: 1/min}
            path: {match: "/tenants/{tenant}/**", key: "path:tenant", limit: 1/min}
            route: {match: /orders/**, key: route, limit: 1/min}
            method: {match: /method, key: method, limit: 1/min}
            bean: {match: /bean, key: "bean:tenant", limit: 1/min}
            shadow: {match: /shadow, limit: 1/min, mode: shadow, algorithm: leaky-bucket, max-wait: 5m}
            watching: {match: /shadow, limit: 1/min, mode: shadow}
            enforced: {match: /shadow, limit: 3/min}
            disabled: {match: /free, limit: 0/min, mode: disabled}
            exempt: {match: /free, limit: 0/min, exempt: 127.0.0.0/8}
            zero: {match: /zero, limit: 0/min}
            points: {match: /points, limit: 10/min, cost: 2, costs: {post: 5}}
            tiers: {match: /tiers, key: "header:K", limit: 3/min, plans: {anonymous: 1/min, Pro: 5/min, enterprise: unlimited}}
            failures: {match: /failures/**, limit: 2/min, count: failures}
            successes: {match: /successes/**, limit: 2/min, count: successes}
            reset: {match: /reset/**, limit: 2/min, reset-on-success: true}
            keyed: {match: /keyed, key: "header:K | param:k", limit: 1/min, missing-key: refuse}
            optional: {match: /optional, key: "header:K", limit: 1/min, missing-key: skip}
            keyless-shadow: {match: /optional, key: "header:K", limit: 1/min, missing-key: refuse, mode: shadow}
            only400: {match: /only400/**, limit: 2/min, count: failures, failure-statuses: 400, reset-on-success: true}
            banning: {match: /banning, limit: 1/s, ban: 1h}
            forward: {match: [/forward, /target], limit: 2/min}
            """;
    private static final TestClock CLOCK = new TestClock();
    private static Node node;

    FilterTest(StoreKind store, Server server) {}

    @RestController
    static class Endpoints {
        @GetMapping({"/orders/{id}", "/orders/{id}/lines"})
        String order() {
            return "order";
        }

        @GetMapping("/{group}/bad")
        ResponseEntity<String> bad() {
            return ResponseEntity.badRequest().build();
        }

        @GetMapping("/{group}/broken")
        String broken() {
            throw new IllegalStateException("broken on purpose");
        }
    }

    @RestController
    static class Forwarding {
        @GetMapping("/forward")
        ModelAndView forward() {
            return new ModelAndView("forward:/target");
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(StoreKind store, Server server) {
        NodeBuilder builder = store.withRules(RULES)
                .clock(CLOCK)
                .on(server)
                .with(Endpoints.class)
                .set("ratelimit.headers=x-ratelimit, draft-10", "ratelimit.plan=header:Plan");
        if (server == Server.NETTY) {
            builder.bean(
                            "tenant",
                            ReactiveKeyResolver.class,
                            exchange ->
                                    Mono.just(exchange.getRequest().getHeaders().getFirst("T")))
                    .bean(
                            "forwarding",
                            WebFilter.class,
                            (exchange, chain) -> chain.filter(
                                    exchange.getRequest().getPath().value().equals("/forward")
                                            ? exchange.mutate()
                                                    .request(request -> request.path("/target"))
                                                    .build()
                                            : exchange));
        } else {
            builder.bean("tenant", KeyResolver.class, request -> requireNonNull(request.getHeader("T"), "no tenant"))
                    .with(Forwarding.class);
        }
        node = builder.web();
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        node.close();
    }

    @BeforeEach
    void refillEverything() {
        CLOCK.advance(Duration.ofDays(1));
    }

    private static List<Integer> statuses(String... paths) {
        return Stream.of(paths).map(path -> node.get(path).status()).toList();
    }

    @Test
    void servesWithHeadersThenRefusesWithAProblem() {
        Http.Reply first = node.get("/basic/a");
        node.get("/basic/b");
        Http.Reply refused = node.get("/basic/c");

        assertThat(List.of(first.header("X-RateLimit-Limit"), first.remaining(), first.header("Retry-After")))
                .containsExactly("2", "1", "");
        assertThat(first.header("X-RateLimit-Reset"))
                .isEqualTo("" + (CLOCK.instant().getEpochSecond() + 30));
        assertThat(refused.status()).isEqualTo(429);
        assertThat(List.of(refused.remaining(), refused.header("Retry-After"), refused.header("Content-Type")))
                .containsExactly("0", "30", "application/problem+json");
        assertThat(JsonPath.<List<String>>read(refused.body(), "$.violated-policies"))
                .containsExactly("basic");
        assertThat(JsonPath.<String>read(refused.body(), "$.type")).endsWith("#quota-exceeded");
        assertThat(node.get("/basic/free").remaining()).isEmpty();
    }

    @Test
    void retryAfterIsRoundedUp() {
        node.get("/slow");
        CLOCK.advanceMillis(600);
        assertThat(node.get("/slow").header("Retry-After")).isEqualTo("10");
        CLOCK.advanceMillis(9_100);
        assertThat(node.get("/slow").header("Retry-After")).isEqualTo("1");
        CLOCK.advanceMillis(300);
        assertThat(node.get("/slow").status()).isEqualTo(200);
    }

    @Test
    void draftHeadersListEveryLimitAndClassicOnesTheTightest() {
        Http.Reply reply = node.get("/several");
        assertThat(reply.header("RateLimit-Policy"))
                .isEqualTo(
                        "\"several-1s\";q=10;w=1, \"several-1h\";q=3;w=3600, \"several-concurrent\";q=5;qu=\"concurrent-requests\"");
        assertThat(reply.header("RateLimit"))
                .isEqualTo("\"several-1s\";r=19;t=2, \"several-1h\";r=2;t=2400, \"several-concurrent\";r=4");
        assertThat(reply.header("X-RateLimit-Limit")).isEqualTo("3");
    }

    @Test
    void getCoversHeadAndNoOtherMethod() {
        assertThat(Stream.of("HEAD", "POST", "GET", "HEAD")
                        .map(method -> node.send(method, "/reads", "").status()))
                .containsExactly(200, 200, 200, 429);
    }

    @Test
    void anotherSpellingOfThePathIsStillLimited() {
        assertThat(statuses("/b%61sic/a", "/basic;x=1/a", "/other/../basic/a", "//basic/a"))
                .containsExactly(200, 200, 429, 429);
    }

    @Test
    void refusalsDoNotDrainOtherRules() {
        assertThat(node.statuses(8, "/shared", "K", "a")).containsExactly(200, 200, 200, 200, 200, 429, 429, 429);
        assertThat(node.statuses(5, "/shared", "K", "b")).containsOnly(200);
    }

    @Test
    void aMissingOrEmptyKeyDoesNotLiftTheLimit() {
        assertThat(List.of(
                        node.get("/header").status(),
                        node.get("/header", "K", " ").status(),
                        node.get("/header").status()))
                .containsExactly(200, 200, 429);
        assertThat(node.statuses(1, "/header", "K", "127.0.0.1"))
                .as("a header can't pose as an address")
                .containsOnly(200);
    }

    @Test
    void oddValuesAreCountedLikeAnyOther() {
        for (String value : List.of("x".repeat(7000), "{a}\"%s\\", "rl1:{x}*")) {
            assertThat(node.statuses(3, "/header", "K", value)).containsExactly(200, 200, 429);
        }
        assertThat(statuses("/either?k=%00%0A%F0%9F%98%80", "/either?k=%F0%9F%98%80", "/either?k=%FF", "/either?k=%FF"))
                .containsExactly(200, 429, 200, 429);
    }

    @Test
    void keySourcesTellCallersApart() {
        assertThat(statuses("/either?k=Ann", "/either?k=+aNN+", "/either?k=bob"))
                .containsExactly(200, 429, 200);
        assertThat(node.statuses(2, "/either?k=ann", "K", "ann")).containsExactly(200, 429);
        assertThat(List.of(node.get("/pair", "A", "ab", "B", "c"), node.get("/pair", "A", "a", "B", "bc")))
                .allMatch(reply -> reply.status() == 200);
        assertThat(statuses("/tenants/a/x", "/tenants/a/y", "/tenants/b/x")).containsExactly(200, 429, 200);
        assertThat(statuses("/orders/1", "/orders/2", "/orders/1/lines")).containsExactly(200, 429, 200);
        assertThat(Stream.of("GET", "PUT", "GET")
                        .map(method -> node.send(method, "/method", "").status()))
                .containsExactly(200, 200, 429);
        assertThat(Stream.of("a", "b", "a")
                        .map(tenant -> node.get("/bean", "T", tenant).status()))
                .containsExactly(200, 200, 429);
    }

    @Test
    void aResolverThatThrowsIsNoFreePass() {
        assertThat(statuses("/bean")).containsExactly(500);
    }

    @Test
    void shadowRulesCountButNeitherHideNorShow() {
        assertThat(node.get("/shadow").header("RateLimit-Policy")).isEqualTo("\"enforced\";q=3;w=60");
        assertThat(node.statuses(3, "/shadow")).containsExactly(200, 200, 429);
        assertThat(node.count("ratelimit.decisions", "rule", "watching", "outcome", "shadow-refused"))
                .isEqualTo(3);
    }

    @Test
    void disabledAndExemptRulesAreSkipped() {
        assertThat(statuses("/free")).containsExactly(200);
    }

    @Test
    void zeroRefusesWithNoRetryTime() {
        Http.Reply reply = node.get("/zero");
        assertThat(reply.status()).isEqualTo(429);
        assertThat(reply.header("Retry-After")).isEmpty();
        assertThat(reply.body()).contains("It is zero");
    }

    @Test
    void costsFollowTheMethod() {
        assertThat(Stream.of("GET", "POST")
                        .map(method -> node.send(method, "/points", "").remaining()))
                .containsExactly("8", "3");
    }

    @Test
    void anUpgradedPlanAppliesAtOnce() {
        assertThat(node.statuses(2, "/tiers", "K", "a")).containsExactly(200, 429);
        assertThat(node.get("/tiers", "K", "a", "Plan", "unlisted").remaining()).isEqualTo("1");
        assertThat(node.get("/tiers", "K", "a", "Plan", "PRO").remaining()).isEqualTo("2");
        assertThat(node.statuses(9, "/tiers", "K", "a", "Plan", "enterprise")).containsOnly(200);
    }

    @Test
    void onlyTheChosenOutcomesStayCharged() {
        assertThat(node.statuses(4, "/failures/good")).containsOnly(200);
        assertThat(statuses("/failures/bad", "/failures/broken", "/failures/good"))
                .containsExactly(400, 500, 429);
        assertThat(node.statuses(4, "/successes/bad")).containsOnly(400);
        assertThat(node.statuses(3, "/successes/good")).containsExactly(200, 200, 429);
    }

    @Test
    void aSuccessClearsTheCount() {
        assertThat(statuses("/reset/bad", "/reset/good", "/reset/bad", "/reset/bad", "/reset/good"))
                .containsExactly(400, 200, 400, 400, 429);
    }

    @Test
    void aForwardedRequestPaysOnce() {
        assertThat(node.statuses(3, "/forward")).containsExactly(200, 200, 429);
    }

    @Test
    void aMissingKeyIsRefusedByNameOrSkipped() {
        Http.Reply refused = node.get("/keyed");
        assertThat(List.of(refused.status(), refused.header("Retry-After"))).isEqualTo(List.of(403, ""));
        assertThat(JsonPath.<String>read(refused.body(), "$.detail")).contains("header:k | param:k");
        assertThat(node.statuses(2, "/keyed", "K", "a")).containsExactly(200, 429);
        assertThat(node.statuses(3, "/optional")).containsOnly(200);
        assertThat(node.count("ratelimit.decisions", "rule", "keyless-shadow", "outcome", "shadow-refused"))
                .isEqualTo(3);
        assertThat(node.statuses(2, "/optional", "K", "a")).containsExactly(200, 429);
    }

    @Test
    void anErrorThatIsNotListedNeitherCountsNorClearsTheCount() {
        assertThat(statuses(
                        "/only400/bad",
                        "/only400/broken",
                        "/only400/broken",
                        "/only400/broken",
                        "/only400/bad",
                        "/only400/good"))
                .containsExactly(400, 500, 500, 500, 400, 429);
    }

    @Test
    void aBanOutlastsTheLimit() {
        assertThat(node.statuses(2, "/banning")).containsExactly(200, 429);
        CLOCK.advance(Duration.ofMinutes(1));
        assertThat(node.get("/banning").header("Retry-After")).isEqualTo("3540");
    }
}
