package dev.ratelimit.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.security.authentication.AuthenticationManager;
import org.springframework.security.authentication.BadCredentialsException;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.oauth2.core.DefaultOAuth2AuthenticatedPrincipal;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.web.cors.CorsConfiguration;
import org.springframework.web.cors.UrlBasedCorsConfigurationSource;
import org.springframework.web.servlet.config.annotation.CorsRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;

class SecurityAndCorsTest {
    private static final String ORIGIN = "https://app.example";
    private static final String RULES = """
            user: {match: /user, key: user, limit: 1/day}
            address: {match: /address, key: ip, limit: 2/day}
            public: {match: /public/**, key: ip, limit: 1/day}
            early: {match: /both, key: ip, limit: 3/day, algorithm: fixed-window}
            late: {match: /both, key: user, limit: 1/day}
            guesses: {match: /guess, key: ip, limit: 3/h, count: failures, reset-on-success: true}
            org: {match: /org, key: "claim:org", limit: 1/day, plans: {pro: 2/day}}
            """;

    @Configuration(proxyBeanMethods = false)
    static class Security {
        @Bean
        SecurityFilterChain chain(HttpSecurity http) {
            UrlBasedCorsConfigurationSource source = new UrlBasedCorsConfigurationSource();
            CorsConfiguration cors = new CorsConfiguration().applyPermitDefaultValues();
            cors.setAllowedOrigins(List.of(ORIGIN));
            source.registerCorsConfiguration("/**", cors);
            return http.cors(configurer -> configurer.configurationSource(source))
                    .httpBasic(Customizer.withDefaults())
                    .authorizeHttpRequests(requests -> requests.requestMatchers("/public/**")
                            .permitAll()
                            .anyRequest()
                            .authenticated())
                    .build();
        }

        /** A user is named NAME.ORG.PLAN, and logs in with those as claims. */
        @Bean
        AuthenticationManager logins() {
            return attempt -> {
                if (!"right".equals(attempt.getCredentials())) {
                    throw new BadCredentialsException("wrong");
                }
                String[] parts = (attempt.getName() + ".none.none").split("\\.");
                return UsernamePasswordAuthenticationToken.authenticated(
                        new DefaultOAuth2AuthenticatedPrincipal(
                                parts[0], Map.of("org", parts[1], "plan", parts[2]), List.of()),
                        null,
                        List.of());
            };
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class MvcCors implements WebMvcConfigurer {
        @Override
        public void addCorsMappings(CorsRegistry registry) {
            registry.addMapping("/**").allowedOrigins(ORIGIN);
        }
    }

    private static NodeBuilder builder() {
        return Node.withRules(RULES).set("ratelimit.plan=claim:plan").clock(new TestClock());
    }

    private static List<Integer> as(Node node, String path, String... users) {
        return Stream.of(users)
                .map(user -> node.get(path, "Authorization", Http.basic(user, "right"))
                        .status())
                .toList();
    }

    @Test
    void rulesRunOnTheRightSideOfAuthentication() {
        try (Node node = builder().secured().with(Security.class).web()) {
            assertThat(as(node, "/user", "a", "b", "a")).containsExactly(200, 200, 429);
            assertThat(node.statuses(3, "/address", "Authorization", Http.basic("a", "wrong")))
                    .containsExactly(401, 401, 429);
            assertThat(as(node, "/org", "a.acme.free", "b.acme.free", "c.other.pro", "c.other.pro", "c.other.pro"))
                    .containsExactly(200, 429, 200, 200, 429);
            assertThat(as(node, "/both", "a", "a", "a", "a", "b", "c", "d"))
                    .as("a late refusal refunds the early rule")
                    .containsExactly(200, 429, 429, 429, 200, 200, 429);
        }
    }

    @Test
    void theFiltersFollowSpringSecuritysOrder() {
        try (Node node = builder()
                .secured()
                .with(Security.class)
                .set("spring.security.filter.order=10")
                .web()) {
            assertThat(as(node, "/user", "a", "b", "a")).containsExactly(200, 200, 429);
            assertThat(node.statuses(3, "/address")).containsExactly(401, 401, 429);
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class SecurityWithoutCors {
        @Bean
        SecurityFilterChain chain(HttpSecurity http) {
            return http.httpBasic(Customizer.withDefaults())
                    .authorizeHttpRequests(requests -> requests.anyRequest().authenticated())
                    .build();
        }
    }

    private static int preflight(Node node, String path, String name, String value) {
        return node.send("OPTIONS", path, "", "Origin", ORIGIN, "Access-Control-Request-Method", "GET", name, value)
                .status();
    }

    @ParameterizedTest
    @CsvSource({"/guess,Authorization", "/guess,Cookie", "/guess,X-API-Key", "/guess?access_token=a,Accept"})
    void aPreflightWithCredentialsIsCounted(String path, String header) {
        try (Node node = builder().secured().with(SecurityWithoutCors.class).web()) {
            assertThat(Stream.generate(() -> preflight(node, path, header, Http.basic("a", "wrong")))
                            .limit(4))
                    .containsExactly(401, 401, 401, 429);
        }
    }

    @Test
    void aPreflightsSuccessClearsNoCount() {
        try (Node node = builder().secured().with(Security.class).web()) {
            node.statuses(2, "/guess", "Authorization", Http.basic("a", "wrong"));
            assertThat(preflight(node, "/guess", "Cookie", "a=b")).isEqualTo(200);
            Waits.until(
                    "only the preflight is given back",
                    () -> node.left("guesses", "ip=127.0.0.1").get(0) > 0);
            assertThat(node.left("guesses", "ip=127.0.0.1")).containsExactly(1L);
        }
    }

    @Test
    void guessesAtAProbesPathAreCounted() {
        try (Node node = Node.withRules("r: {match: /**, key: ip, limit: 1/h, count: failures}")
                .secured()
                .with(Security.class)
                .web()) {
            assertThat(node.statuses(2, "/actuator/health", "Authorization", Http.basic("a", "wrong")))
                    .containsExactly(401, 429);
        }
    }

    @Test
    void theGuidesFirstRulesCountFailedLogins() throws IOException {
        String guide = Files.readString(Path.of("../docs/start.md"));
        String rules =
                guide.substring(guide.indexOf("ratelimit:\n"), guide.indexOf("```", guide.indexOf("ratelimit:\n")));
        try (Node node = new NodeBuilder()
                .yaml(rules)
                .clock(new TestClock())
                .secured()
                .with(Security.class)
                .web()) {
            assertThat(node.statuses(250, "/api/a", "Authorization", Http.basic("a", "wrong")))
                    .startsWith(401)
                    .endsWith(429);
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Security.class, MvcCors.class})
    void aRefusalKeepsItsBodyAndTheApplicationsCorsHeaders(Class<?> cors) {
        try (Node node = (cors == Security.class ? builder().secured() : builder())
                .with(cors)
                .web()) {
            for (int i = 0; i < 3; i++) {
                assertThat(node.send(
                                        "OPTIONS",
                                        "/public/a",
                                        "",
                                        "Origin",
                                        ORIGIN,
                                        "Access-Control-Request-Method",
                                        "GET")
                                .status())
                        .isEqualTo(200);
            }
            Http.Reply served = node.get("/public/a", "Origin", ORIGIN);
            Http.Reply refused = node.get("/public/a", "Origin", ORIGIN);
            Http.Reply foreign = node.get("/public/a", "Origin", "https://other.example");

            assertThat(List.of(served.status(), refused.status(), foreign.status()))
                    .containsExactly(200, 429, 429);
            assertThat(List.of(served, refused)).allSatisfy(reply -> {
                assertThat(reply.header("Access-Control-Allow-Origin")).isEqualTo(ORIGIN);
                assertThat(reply.header("Access-Control-Expose-Headers"))
                        .contains("X-RateLimit-Remaining", "Retry-After");
            });
            assertThat(foreign.header("Access-Control-Allow-Origin")).isEmpty();
            assertThat(List.of(refused.body(), foreign.body()))
                    .allMatch(body -> body.startsWith("{") && body.contains("violated-policies"));
        }
    }
}
