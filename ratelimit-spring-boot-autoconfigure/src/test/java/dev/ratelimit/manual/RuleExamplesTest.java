package dev.ratelimit.manual;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.TestClock;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.security.authentication.AuthenticationManager;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.core.authority.AuthorityUtils;
import org.springframework.security.oauth2.core.DefaultOAuth2AuthenticatedPrincipal;
import org.springframework.security.web.SecurityFilterChain;

/** Starts the manual's own YAML on a clock that stands still, and holds it to what the text says. */
class RuleExamplesTest {
    private static final String FROM = "X-Forwarded-For";

    /** The password stands in for a token, and lists its claims. */
    @Configuration(proxyBeanMethods = false)
    static class Tokens {
        @Bean
        SecurityFilterChain chain(HttpSecurity http) {
            return http.httpBasic(Customizer.withDefaults()).build();
        }

        @Bean
        AuthenticationManager tokens() {
            return attempt -> {
                Map<String, Object> claims = Stream.of(
                                String.valueOf(attempt.getCredentials()).split(" "))
                        .map(claim -> claim.split("="))
                        .collect(Collectors.toMap(claim -> claim[0], claim -> claim[1]));
                return UsernamePasswordAuthenticationToken.authenticated(
                        new DefaultOAuth2AuthenticatedPrincipal(attempt.getName(), claims, List.of()),
                        null,
                        AuthorityUtils.createAuthorityList("ROLE_" + claims.getOrDefault("role", "USER")));
            };
        }
    }

    private static NodeBuilder example(String page, String heading) {
        return new NodeBuilder()
                .yaml(ManualTest.yamlUnder(page, heading))
                .set("ratelimit.store=memory", "ratelimit.trusted-proxies=127.0.0.1")
                .clock(new TestClock());
    }

    private static int served(Node node, int times, String path, String... headers) {
        return Collections.frequency(node.statuses(times, path, headers), 200);
    }

    private static String[] token(String user, String claims) {
        return new String[] {"Authorization", Http.basic(user, claims)};
    }

    @Test
    void aKeyAUserAndAnOrganisationEachHaveTheirOwnPlan() {
        try (Node node = example("docs/recipes.md", "Limit a key, a user and an organisation at once")
                .secured()
                .with(Tokens.class)
                .web()) {
            assertThat(served(node, 20, "/api/a", token("ann", "org=acme key_id=1 key_type=test")))
                    .isEqualTo(10);
            assertThat(served(node, 65, "/api/a", token("ann", "org=acme key_id=2")))
                    .isEqualTo(60);
            assertThat(served(node, 35, "/api/a", token("ann", "org=acme"))).isEqualTo(30);
            assertThat(served(node, 55, "/api/a", token("bob", "org=acme"))).isEqualTo(50);
            assertThat(node.get("/api/a", token("bob", "org=acme")).body()).contains("[\"per-org\"]");
            assertThat(node.get("/api/a", token("cat", "org=big org_plan=business role=ADMIN"))
                            .remaining())
                    .isEqualTo("299");
            assertThat(node.get("/api/a", token("dan", "key_id=3")).status()).isEqualTo(403);
        }
    }

    @Test
    void nginxsZonesBecomeRules() {
        try (Node node = example("docs/migrating.md", "From nginx").web()) {
            assertThat(served(node, 25, "/search/a", FROM, "192.0.2.1")).isEqualTo(21);
            assertThat(served(node, 25, "/search/a", FROM, "10.0.0.1")).isEqualTo(25);
            assertThat(served(node, 3, "/articles/a", "User-Agent", "BaiduSpider"))
                    .isOne();
            assertThat(served(node, 3, "/articles/a", "User-Agent", "Firefox")).isEqualTo(3);
            assertThat(node.get("/downloads/a").header("X-RateLimit-Limit")).isEqualTo("2");
        }
    }

    @Test
    void envoysDescriptorsBecomeRules() {
        try (Node node = example("docs/migrating.md", "From Envoy").web()) {
            assertThat(served(node, 65, "/api/a", FROM, "192.0.2.1")).isEqualTo(60);
            assertThat(served(node, 65, "/api/a", FROM, "203.0.113.7")).isEqualTo(65);
            assertThat(served(node, 7, "/api/a", "X-Tenant", "a", "X-Mode", "bulk"))
                    .isEqualTo(5);
            assertThat(served(node, 7, "/api/a", "X-Tenant", "a")).isEqualTo(7);
            assertThat(served(node, 70, "/other")).isEqualTo(200 - 60 - 65 - 5 - 7);
        }
    }
}
