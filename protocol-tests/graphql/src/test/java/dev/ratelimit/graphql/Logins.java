package dev.ratelimit.graphql;

import dev.ratelimit.PrincipalKeyResolver;
import java.util.Objects;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.graphql.server.WebSocketGraphQlInterceptor;
import org.springframework.graphql.server.support.AuthenticationExtractor;
import org.springframework.graphql.server.webflux.AuthenticationWebSocketInterceptor;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.web.server.ServerHttpSecurity;
import org.springframework.security.core.userdetails.ReactiveUserDetailsService;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetails;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.server.SecurityWebFilterChain;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Anyone may log in, with HTTP Basic or in a WebSocket's first message. A name that starts with "pro" has that plan. */
@Configuration(proxyBeanMethods = false)
class Logins {
    private static final AuthenticationExtractor NAME_IN_PAYLOAD = payload ->
            Mono.just(new TestingAuthenticationToken(Objects.requireNonNull(payload.get("user")), "", "USER"));

    @Bean
    PrincipalKeyResolver planOf() {
        return principal -> {
            if (Schedulers.isInNonBlockingThread()) {
                throw new IllegalStateException("A resolver may block, so no event loop may ask it");
            }
            return principal.getName().startsWith("pro") ? "pro" : "free";
        };
    }

    private static UserDetails user(String name) {
        return User.withUsername(name).password("{noop}password").roles("USER").build();
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    static class OnServlets {
        @Bean
        UserDetailsService users() {
            return Logins::user;
        }

        @Bean
        SecurityFilterChain overHttp(HttpSecurity http) throws Exception {
            return http.csrf(csrf -> csrf.disable())
                    .httpBasic(Customizer.withDefaults())
                    .build();
        }

        @Bean
        WebSocketGraphQlInterceptor overWebSocket() {
            return new org.springframework.graphql.server.webmvc.AuthenticationWebSocketInterceptor(
                    NAME_IN_PAYLOAD, login -> login);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
    static class OnWebFlux {
        @Bean
        ReactiveUserDetailsService users() {
            return name -> Mono.just(user(name));
        }

        @Bean
        SecurityWebFilterChain overHttp(ServerHttpSecurity http) {
            return http.csrf(csrf -> csrf.disable())
                    .httpBasic(Customizer.withDefaults())
                    .build();
        }

        @Bean
        WebSocketGraphQlInterceptor overWebSocket() {
            return new AuthenticationWebSocketInterceptor(NAME_IN_PAYLOAD, Mono::just);
        }
    }
}
