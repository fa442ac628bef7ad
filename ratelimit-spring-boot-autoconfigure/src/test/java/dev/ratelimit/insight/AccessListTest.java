package dev.ratelimit.insight;

import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.Decision;
import dev.ratelimit.internal.changes.Changes;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.http.HttpMethod;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.web.server.ServerHttpSecurity;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.server.SecurityWebFilterChain;
import org.springframework.security.web.server.util.matcher.ServerWebExchangeMatchers;

class AccessListTest {

    private static final String AT = "/actuator/ratelimitcallers";
    private static final String RULES = """
            early: {match: /early, key: ip, limit: 100/day}
            late: {match: /late, key: user, limit: 1/day}
            free: {match: /free, key: ip, limit: unlimited, mode: shadow, exempt: 0.0.0.0/0}
            jobs: {limit: 1/day}
            """;

    @Configuration(proxyBeanMethods = false)
    static class OnServlets {
        @Bean
        SecurityFilterChain chain(HttpSecurity http) {
            return http.httpBasic(Customizer.withDefaults())
                    .authorizeHttpRequests(requests -> requests.requestMatchers("/ops/**")
                            .authenticated()
                            .anyRequest()
                            .permitAll())
                    .csrf(csrf -> csrf.ignoringRequestMatchers("/actuator/**"))
                    .build();
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class OnWebFlux {
        @Bean
        SecurityWebFilterChain chain(ServerHttpSecurity http) {
            return http.httpBasic(Customizer.withDefaults())
                    .authorizeExchange(requests -> requests.pathMatchers("/ops/**")
                            .authenticated()
                            .anyExchange()
                            .permitAll())
                    .csrf(csrf -> csrf.requireCsrfProtectionMatcher(
                            ServerWebExchangeMatchers.pathMatchers(HttpMethod.POST, "/ops/**")))
                    .build();
        }
    }

    private static final String[] ANN = {"Authorization", Http.basic("ann", "right")};

    private final TestClock clock = new TestClock();

    private NodeBuilder builder(Server server, StoreKind store) {
        return InsightTest.exposing(store.withRules(RULES))
                .clock(clock)
                .on(server)
                .secured()
                .with(server == Server.NETTY ? OnWebFlux.class : OnServlets.class)
                .set(
                        "ratelimit.trusted-proxies=127.0.0.1",
                        "spring.security.user.name=ann",
                        "spring.security.user.password=right");
    }

    static Http.Reply post(Http node, String path, String json, String... headers) {
        return node.send(
                "POST",
                path,
                json.replace('\'', '"'),
                Stream.concat(Stream.of("Content-Type", "application/json"), Stream.of(headers))
                        .toArray(String[]::new));
    }

    private static int from(Node node, String path, String address) {
        return node.get(path, "X-Forwarded-For", address).status();
    }

    @ParameterizedTest
    @CsvSource({"TOMCAT,REDIS", "NETTY,POSTGRES"})
    void anOrderHoldsUnderEveryRuleOnEveryNodeUntilItsEnd(Server server, StoreKind store) {
        NodeBuilder builder = builder(server, store);
        try (Node node = builder.web();
                Node other = store.withRules(RULES)
                        .clock(clock)
                        .set("ratelimit.namespace="
                                + node.context().getEnvironment().getProperty("spring.application.name"))
                        .plain()) {
            post(node, AT, "{'caller': 'user=ann', 'action': 'block', 'expiresIn': '1h', 'reason': 'abuse'}");
            assertThat(Stream.of("/early", "/late", "/free").map(path -> node.get(path, ANN)))
                    .allMatch(reply ->
                            reply.status() == 429 && reply.header("Retry-After").equals("3600"));
            assertThat(node.get("/unruled", ANN).status()).isEqualTo(200);
            assertThat(node.get("/early").remaining()).isEqualTo("99");
            assertThat(node.get(AT).body())
                    .contains(
                            "{\"caller\":\"user=ann\",\"action\":\"block\",\"reason\":\"abuse\",\"expiresIn\":\"PT1H\"}");

            assertThat(post(node, AT, "{'caller': 'user=ann', 'action': 'Exempt', 'expiresAt': '2030-01-07T02:00:00Z'}")
                            .body())
                    .contains("still apply: early, free.", "the block wins");
            node.send("DELETE", AT + "?caller=user=ann&action=block", "");
            assertThat(node.statuses(3, "/late", ANN)).containsOnly(200);
            clock.advance(Duration.ofHours(2));
            Waits.until(
                    "it has ended, and their one call was counted",
                    () -> node.get("/late", ANN).status() == 429);

            post(node, AT, "{'caller': 'ip=203.0.113.99/24', 'action': 'block'}");
            post(node, AT, "{'caller': 'ip=2001:db8::/32', 'action': 'block'}");
            post(node, AT, "{'caller': 'ip=203.0.113.7', 'action': 'exempt'}");
            assertThat(Stream.of("203.0.113.7", "203.0.114.7", "2001:db8:1::1", "2001:db9::1")
                            .map(address -> from(node, "/late", address)))
                    .containsExactly(429, 200, 429, 200);
            assertThat(InsightTest.<String>json(node, AT + "?caller=ip=203.0.113.8", "$.order.caller"))
                    .isEqualTo("ip=203.0.113.0/24");
            assertThat(node.send("DELETE", AT + "?caller=ip=203.0.113.0/24", "").body())
                    .isEqualTo("{\"notes\":[]}");
            assertThat(IntStream.range(0, 3).map(i -> from(node, "/late", "203.0.113.7")))
                    .containsOnly(200);

            post(node, AT, "{'caller': 'header:X-API-Key=k', 'action': 'block'}");
            String digest = InsightTest.<List<String>>json(node, AT, "$.callers[?(@.caller =~ /digest.*/)].caller")
                    .get(0);
            assertThat(node.get("/early", "X-API-Key", "k").status()).isEqualTo(429);
            node.send("DELETE", AT + "?caller=" + digest, "");
            assertThat(node.get("/early", "X-API-Key", "k").status()).isEqualTo(200);

            post(node, AT, "{'caller': 'key=c7', 'action': 'block'}");
            Waits.until(
                    "the other node knows",
                    () -> other.limiter().tryAcquire("jobs", "c7").getReason() == Decision.Reason.BANNED);
            Map.of(
                            "{'caller': 'user=a'}", "action: It is missing",
                            "{'action': 'block'}", "caller:",
                            "{'caller': 'ip=localhost', 'action': 'block'}", "not an address",
                            "{'caller': 'ip=0.0.0.0/0', 'action': 'block'}", "every address",
                            "{'caller': 'bean:org=a', 'action': 'block'}", "names no caller",
                            "{'caller': 'user=a', 'action': 'block', 'expiresAt': '2020-01-01'}", "expiresAt:",
                            "{'caller': 'user=a', 'action': 'block', 'until': '1h'}", "'until' is not a field")
                    .forEach((json, cause) -> assertThat(post(node, AT, json))
                            .satisfies(reply -> assertThat(reply.status() + reply.body())
                                    .startsWith("400")
                                    .contains(cause)));
        }
    }

    @ParameterizedTest
    @CsvSource({"TOMCAT,REDIS", "NETTY,POSTGRES", "JETTY,MEMORY"})
    void noOrderDeletesOrShortensAnother(Server server, StoreKind store) {
        try (Node node = builder(server, store).web()) {
            post(node, AT, "{'caller': 'user=ann', 'action': 'block', 'expiresIn': '1h', 'reason': 'abuse'}");
            post(node, AT, "{'caller': 'user=ann', 'action': 'exempt', 'expiresIn': '3s'}");
            assertThat(post(node, AT, "{'caller': 'user=ann', 'action': 'block', 'expiresIn': '3s'}")
                            .body())
                    .contains("abuse", "lasts longer");
            assertThat(node.get("/late", ANN).header("Retry-After")).isEqualTo("3600");
            clock.advance(Duration.ofSeconds(10));
            Waits.until(
                    "the exemption has ended",
                    () -> node.bean(Changes.class).replica().callers() == 1);
            assertThat(node.get("/late", ANN).header("Retry-After")).isEqualTo("3590");

            post(node, AT, "{'caller': 'ip=127.0.0.0/8', 'action': 'block', 'expiresIn': '2h'}");
            assertThat(node.get("/late", ANN).header("Retry-After")).isEqualTo("7200");
            node.send("DELETE", AT + "?caller=ip=127.0.0.0/8", "");

            post(node, AT, "{'caller': 'user=ann', 'action': 'exempt'}");
            assertThat(node.send("DELETE", AT + "?caller=user=ann", "").status())
                    .isEqualTo(400);
            node.send("DELETE", AT + "?caller=user=ann&action=block", "");
            assertThat(node.statuses(3, "/late", ANN)).containsOnly(200);
        }
    }

    @Test
    void aCallerWhomARangeHasCaughtIsFoundByTheirOwnName() {
        try (Node node = builder(Server.TOMCAT, StoreKind.MEMORY)
                .set("ratelimit.insight.enabled=true")
                .web()) {
            assertThat(post(node, AT, "{'caller': 'ip=203.0.113.5/8', 'action': 'block'}")
                            .body())
                    .contains("every address in 203.0.0.0/8");
            assertThat(node.get("/late", ANN[0], ANN[1], "X-Forwarded-For", "203.0.113.99")
                            .status())
                    .isEqualTo(429);
            assertThat(InsightTest.<List<String>>json(node, AT + "?caller=user=ann", "$.refusals[*].reason"))
                    .containsExactly("blocked");
            assertThat(InsightTest.<List<Boolean>>json(node, AT + "?caller=ip=203.0.113.99", "$.rules.*.allowed"))
                    .containsOnly(false);
            assertThat(post(node, AT, "{'caller': 'header:X-Api-Kye=k', 'action': 'block'}")
                            .body())
                    .contains("No rule's key has header:x-api-kye");
        }
    }

    @ParameterizedTest
    @CsvSource({"TOMCAT,true", "NETTY,true", "NETTY,false"})
    @Tag("tools")
    void thePageIsServedUnderTheActuatorsSecurityAndGetsItsCsrfToken(Server server, boolean ownPort) {
        NodeBuilder builder = builder(server, StoreKind.MEMORY)
                .set(
                        "management.endpoints.web.base-path=/ops",
                        "management.endpoints.web.path-mapping.ratelimitpage=limits",
                        "management.endpoint.ratelimit.access=read-only");
        try (Node node = (ownPort
                        ? builder.set("management.server.port=0", "management.server.address=127.0.0.1")
                        : builder)
                .web()) {
            Http ops = ownPort
                    ? new Http(
                            node.context().getEnvironment().getRequiredProperty("local.management.port", Integer.class))
                    : node;
            assertThat(ops.get("/ops/limits").status()).isEqualTo(401);
            assertThat(ops.get("/ops/limits", ANN).body()).contains("src=\"limits/files/page.js\"");
            assertThat(Stream.of("page.js", "rule-changes.js", "page.css")
                            .map(file ->
                                    ops.get("/ops/limits/files/" + file, ANN).header("Content-Type")))
                    .containsExactly("text/javascript", "text/javascript", "text/css");
            assertThat(ops.get("/ops/limits/files/index.html", ANN).status()).isEqualTo(404);

            Http.Reply session = ops.get("/ops/limits/session", ANN);
            assertThat(session.body()).contains("\"writable\":[\"ratelimitcallers\"]", "\"ratelimitpage\":\"limits\"");
            String order = "{'caller': 'user=eve', 'action': 'block'}";
            assertThat(post(ops, "/ops/ratelimitcallers", order, ANN).status()).isIn(401, 403);
            String token = JsonPath.read(session.body(), "$.csrf.X-CSRF-TOKEN");
            assertThat(post(
                                    ops,
                                    "/ops/ratelimitcallers",
                                    order,
                                    ANN[0],
                                    ANN[1],
                                    "X-CSRF-TOKEN",
                                    token,
                                    "Cookie",
                                    session.header("Set-Cookie").split(";")[0])
                            .status())
                    .isEqualTo(200);
        }
    }
}
