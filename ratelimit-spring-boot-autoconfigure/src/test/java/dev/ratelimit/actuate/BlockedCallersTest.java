package dev.ratelimit.actuate;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.catchIllegalArgumentException;

import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.security.authentication.AuthenticationManager;
import org.springframework.security.authentication.ReactiveAuthenticationManager;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.web.server.ServerHttpSecurity;
import org.springframework.security.core.Authentication;
import org.springframework.security.oauth2.core.DefaultOAuth2AuthenticatedPrincipal;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.server.SecurityWebFilterChain;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;

/** A block, an exemption or an override applies to the caller whom it names, or is refused. */
class BlockedCallersTest {
    private static final String RULES = "api: {match: /api/**, limit: 2/day}";

    /** The password stands in for a token, and lists the user's groups. */
    private static Authentication withGroups(Authentication attempt) {
        List<String> groups = List.of(String.valueOf(attempt.getCredentials()).split(" "));
        return UsernamePasswordAuthenticationToken.authenticated(
                new DefaultOAuth2AuthenticatedPrincipal(attempt.getName(), Map.of("groups", groups), List.of()),
                null,
                List.of());
    }

    @Configuration(proxyBeanMethods = false)
    static class OnServlets {
        @Bean
        SecurityFilterChain chain(HttpSecurity http) {
            return http.httpBasic(Customizer.withDefaults()).build();
        }

        @Bean
        AuthenticationManager tokens() {
            return BlockedCallersTest::withGroups;
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class OnWebFlux {
        @Bean
        SecurityWebFilterChain chain(ServerHttpSecurity http) {
            return http.httpBasic(Customizer.withDefaults()).build();
        }

        @Bean
        ReactiveAuthenticationManager tokens() {
            return attempt -> Mono.just(withGroups(attempt));
        }
    }

    @RestController
    static class Annotated {
        @GetMapping("/annotated")
        @RateLimited(limit = "2/day")
        Mono<String> get() {
            return Mono.just("ok");
        }
    }

    private static String[] token(String user, String groups) {
        return new String[] {"Authorization", Http.basic(user, groups)};
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void anItemOfAListClaimNamesTheCaller(Server server) {
        try (Node node = Node.withRules(RULES)
                .set("ratelimit.store=memory")
                .on(server)
                .secured()
                .with(server == Server.NETTY ? OnWebFlux.class : OnServlets.class, Annotated.class)
                .web()) {
            RateLimitAdmin admin = node.bean(RateLimitAdmin.class);
            admin.block(List.of("claim:groups=bad", "user=cat&claim:groups=trial"), null, "abuse");
            admin.exempt("claim:groups=staff", null, "our own");

            for (String path : List.of("/api/a", "/annotated")) {
                assertThat(Stream.of(
                                        token("ann", "bad"),
                                        token("ann", "ok bad"),
                                        token("cat", "ok trial"),
                                        token("ann", "ok trial badge"),
                                        token("cat", "ok"))
                                .map(token -> node.get(path, token).status()))
                        .containsExactly(429, 429, 429, 200, 200);
                assertThat(node.statuses(4, path, token("bob", "ok staff"))).containsOnly(200);
            }
        }
    }

    @Test
    void aPatternOrAListInPlaceOfACallerIsRefused() {
        try (Node node = Node.withRules(RULES).set("ratelimit.store=memory").plain()) {
            RateLimitAdmin admin = node.bean(RateLimitAdmin.class);
            for (String caller : List.of("user=*bot*", "user=test-*", "user=ann | user=bob", "user=ann, user=bob")) {
                Stream.<Runnable>of(
                                () -> admin.block(caller, null, ""),
                                () -> admin.exempt(caller, null, ""),
                                () -> admin.override("api", caller, "5/day", null, ""))
                        .forEach(change -> assertThatIllegalArgumentException()
                                .isThrownBy(change::run)
                                .withMessageContaining("wildcard or a second caller"));
            }
            admin.block(List.of("user=auth0|123", "user=CN=Ann,OU=Sales", "user=Acme, Global"), null, "");
            assertThat(isAllowed(node, "auth0|123")).isFalse();

            String message = catchIllegalArgumentException(() -> admin.block("user=a*b", null, ""))
                    .getMessage();
            admin.block(message.substring(message.indexOf("digest="), message.length() - 1), null, "");
            assertThat(List.of(isAllowed(node, "a*b"), isAllowed(node, "axb"))).containsExactly(false, true);
        }
    }

    private static boolean isAllowed(Node node, String user) {
        return node.limiter().attempt("api").caller("user", user).acquire().isAllowed();
    }
}
