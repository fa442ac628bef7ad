package dev.ratelimit.web;

import java.util.List;
import java.util.Map;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.security.authentication.AuthenticationManager;
import org.springframework.security.authentication.BadCredentialsException;
import org.springframework.security.authentication.ReactiveAuthenticationManager;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.web.server.ServerHttpSecurity;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.authority.AuthorityUtils;
import org.springframework.security.oauth2.core.DefaultOAuth2AuthenticatedPrincipal;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.server.SecurityWebFilterChain;
import org.springframework.web.cors.CorsConfiguration;
import reactor.core.publisher.Mono;

/** The same logins on both stacks. A user is named NAME.ORG.PLAN.ROLE, and their password is "right". A + joins several organisations or roles. */
final class StackSecurity {
    static final String ORIGIN = "https://app.example";

    private StackSecurity() {}

    private static Authentication check(Authentication attempt) {
        if (!"right".equals(attempt.getCredentials())) {
            throw new BadCredentialsException("wrong");
        }
        String[] parts = (attempt.getName() + ".none.none.none").split("\\.");
        return UsernamePasswordAuthenticationToken.authenticated(
                new DefaultOAuth2AuthenticatedPrincipal(
                        parts[0],
                        Map.of(
                                "org",
                                parts[1].contains("+") ? List.of(parts[1].split("\\+")) : parts[1],
                                "plan",
                                parts[2]),
                        List.of()),
                null,
                AuthorityUtils.commaSeparatedStringToAuthorityList("ROLE_" + parts[3].replace("+", ",ROLE_")));
    }

    private static CorsConfiguration cors() {
        CorsConfiguration cors = new CorsConfiguration().applyPermitDefaultValues();
        cors.setAllowedOrigins(List.of(ORIGIN));
        cors.setExposedHeaders(List.of("Own"));
        return cors;
    }

    @Configuration(proxyBeanMethods = false)
    static class OnServlets {
        @Bean
        SecurityFilterChain chain(HttpSecurity http) {
            return http.cors(configurer -> configurer.configurationSource(request -> cors()))
                    .csrf(csrf -> csrf.disable())
                    .httpBasic(Customizer.withDefaults())
                    .formLogin(Customizer.withDefaults())
                    .build();
        }

        @Bean
        AuthenticationManager logins() {
            return StackSecurity::check;
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class OnWebFlux {
        @Bean
        SecurityWebFilterChain chain(ServerHttpSecurity http) {
            return http.cors(configurer -> configurer.configurationSource(exchange -> cors()))
                    .csrf(csrf -> csrf.disable())
                    .httpBasic(Customizer.withDefaults())
                    .formLogin(Customizer.withDefaults())
                    .build();
        }

        @Bean
        ReactiveAuthenticationManager logins() {
            return attempt -> Mono.fromSupplier(() -> check(attempt));
        }
    }
}
