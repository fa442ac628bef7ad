package dev.ratelimit.actuate;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.web.server.ServerHttpSecurity;
import org.springframework.security.core.userdetails.ReactiveUserDetailsService;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetails;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.server.SecurityWebFilterChain;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;

/** No change locks an operator out of the endpoints, and none opens the login guard. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
@ParameterizedClass
@EnumSource(names = {"TOMCAT", "NETTY"})
@Tag("tools")
class AccessListAndLoginsTest {

    private static final String RULES = """
            login: {match: /**, count: failed-logins, limit: 5/15m, ban: 15m, headers: none}
            ops: {match: /actuator/ratelimit*/**, key: user, limit: 1000/day}
            api: {match: /api, key: 'header:X-API-Key', missing-key: refuse, limit: 1/day}
            """;
    private static final String[] OPERATOR = {"Authorization", Http.basic("op", "right")};

    @Configuration(proxyBeanMethods = false)
    static class OnServlets {
        @Bean
        SecurityFilterChain chain(HttpSecurity http) {
            return http.csrf(csrf -> csrf.disable())
                    .httpBasic(Customizer.withDefaults())
                    .build();
        }

        @Bean
        UserDetailsService users() {
            return AccessListAndLoginsTest::user;
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class OnWebFlux {
        @Bean
        SecurityWebFilterChain chain(ServerHttpSecurity http) {
            return http.csrf(csrf -> csrf.disable())
                    .httpBasic(Customizer.withDefaults())
                    .build();
        }

        @Bean
        ReactiveUserDetailsService users() {
            return name -> Mono.just(user(name));
        }
    }

    @RestController
    static class Below {
        @GetMapping("/actuator/ratelimit/a/b/c")
        String answer() {
            return "ok";
        }
    }

    private static Node node;
    private static Operator operator;
    private final Server server;

    AccessListAndLoginsTest(Server server) {
        this.server = server;
    }

    private static UserDetails user(String name) {
        return User.withUsername(name).password("{noop}right").build();
    }

    private static NodeBuilder builder(Server server) {
        return Operator.admittedTo(StoreKind.MEMORY.withRules(RULES))
                .on(server)
                .secured()
                .with(Below.class, server == Server.NETTY ? OnWebFlux.class : OnServlets.class);
    }

    @BeforeParameterizedClassInvocation
    static void start(Server server) {
        node = builder(server).web();
        operator = new Operator(node, List.of(OPERATOR));
    }

    @AfterParameterizedClassInvocation(injectArguments = false)
    static void stop() {
        node.close();
    }

    private static List<Integer> guesses(String path, String name) {
        return node.statuses(7, path, "Authorization", Http.basic(name, "wrong"), "X-API-Key", name);
    }

    @ParameterizedTest
    @ValueSource(strings = {"ip=127.0.0.0/8", "ip=127.0.0.1", "user=op", "login-name=op"})
    void aBlockedOperatorCanLiftTheBlock(String caller) {
        assertThat(operator.order("block", caller).status()).isEqualTo(200);
        assertThat(node.get("/shop", OPERATOR).status()).isEqualTo(429);
        assertThat(node.get("/actuator/ratelimitpage", OPERATOR).status()).isEqualTo(200);
        assertThat(node.get("/actuator/health").status()).isEqualTo(200);

        assertThat(operator.lift(caller).body()).isEqualTo("{\"notes\":[]}");
        assertThat(node.get("/shop", OPERATOR).status()).isEqualTo(200);
    }

    @Test
    void aBlockHoldsWithoutALoginAndAtTheApplicationsOwnHandlers() {
        operator.order("block", "ip=127.0.0.1");
        assertThat(Stream.of("/shop", "/actuator/ratelimit/a/b/c")
                        .map(path -> node.get(path).status()))
                .containsOnly(429);
        assertThat(guesses(Operator.RULES, "blocked")).containsExactly(401, 401, 401, 401, 401, 429, 429);
        operator.lift("ip=127.0.0.1");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = ';',
            quoteCharacter = '"',
            value = {
                "login; {'limit': '0/min', 'expiresIn': '1h'}; ",
                "login; {'limit': '0/min', 'caller': 'login-name=op&ip=127.0.0.1'}; ?caller=login-name=op%26ip=127.0.0.1",
                "ops; {'limit': '0/min'}; ",
                "ops; {'limit': '1/day', 'caller': 'user=op'}; ?caller=user=op"
            })
    void anOperatorCanRemoveAnOverrideThatWouldRefuseThem(String rule, String json, @Nullable String query) {
        assertThat(operator.override(rule, json).status()).isEqualTo(200);
        assertThat(node.get("/shop", OPERATOR).status()).isEqualTo(rule.equals("login") ? 429 : 200);
        assertThat(node.statuses(3, Operator.RULES, OPERATOR)).containsOnly(200);
        assertThat(operator.send("DELETE", Operator.RULES + "/" + rule + "/override" + Objects.toString(query, ""), "")
                        .body())
                .contains("\"overrides\":[]");
    }

    @Test
    void anOverrideThatLoosensARuleHoldsAtTheEndpoints() {
        operator.override("ops", "{'limit': '5000/day'}");
        assertThat(node.get(Operator.RULES, OPERATOR).headers().allValues("X-RateLimit-Limit"))
                .isEqualTo(List.of("5000"));
        operator.send("DELETE", Operator.RULES + "/ops/override", "");
    }

    @Test
    void allLoginsCanBeClosedOnlyForATime() {
        assertThat(operator.override("login", "{'limit': '0/min'}").body()).contains("Give it an end");
        assertThat(node.get("/shop", OPERATOR).status()).isEqualTo(200);
    }

    @Test
    void anExemptCallerCanNeitherGuessPasswordsNorDoWithoutAKey() {
        assertThat(operator.order("exempt", "header:X-API-Key=partner").body()).contains("still apply: login.");
        assertThat(node.statuses(3, "/api", "X-API-Key", "partner")).containsOnly(200);
        assertThat(guesses("/shop", "partner")).containsExactly(401, 401, 401, 401, 401, 429, 429);
        assertThat(operator.order("exempt", "login-name=partner").status()).isEqualTo(400);

        operator.order("exempt", "ip=127.0.0.1");
        assertThat(node.get("/api").status()).isEqualTo(403);
        operator.lift("ip=127.0.0.1");
    }

    /** Those with a node of their own come last, since closing one Netty server stops the event loops of all. */
    @Test
    @Order(Integer.MAX_VALUE)
    void aLoginRuleThatWouldRunTooLateStopsTheStartUp() {
        assertThatThrownBy(() -> builder(server)
                        .set("ratelimit.rules.login.exempt=role:ADMIN")
                        .web()
                        .close())
                .hasMessageContaining("would never see a login");
    }

    @Test
    @Order(Integer.MAX_VALUE)
    void noBlockHoldsAtAManagementPort() {
        try (Node apart = builder(server)
                .set(
                        "management.server.port=0", "management.server.address=127.0.0.1",
                        "ratelimit.rules.all.match=/**", "ratelimit.rules.all.limit=1/day")
                .web()) {
            Http port = new Http(
                    apart.context().getEnvironment().getRequiredProperty("local.management.port", Integer.class));
            Operator there = new Operator(port, List.of(OPERATOR));
            assertThat(port.statuses(3, "/actuator/health")).containsOnly(200);
            there.order("block", "ip=127.0.0.1");
            assertThat(apart.get("/shop").status()).isEqualTo(429);
            assertThat(there.lift("ip=127.0.0.1").status()).isEqualTo(200);
        }
    }
}
