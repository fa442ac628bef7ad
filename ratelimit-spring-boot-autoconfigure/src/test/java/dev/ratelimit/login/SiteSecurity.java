package dev.ratelimit.login;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.web.server.ServerHttpSecurity;
import org.springframework.security.core.userdetails.ReactiveUserDetailsService;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.server.SecurityWebFilterChain;
import reactor.core.publisher.Mono;

final class SiteSecurity {
    private SiteSecurity() {}

    static Node start(NodeBuilder builder, Server server) {
        return builder.on(server)
                .secured()
                .with(Site.class, Site.Passwords.class, server == Server.NETTY ? OnWebFlux.class : OnServlets.class)
                .bareWeb();
    }

    @Configuration(proxyBeanMethods = false)
    static class OnServlets {
        @Bean
        SecurityFilterChain chain(HttpSecurity http) {
            return http.csrf(csrf -> csrf.disable())
                    .httpBasic(Customizer.withDefaults())
                    .formLogin(Customizer.withDefaults())
                    .authorizeHttpRequests(requests -> requests.requestMatchers("/status/**")
                            .authenticated()
                            .anyRequest()
                            .permitAll())
                    .build();
        }

        @Bean
        UserDetailsService users() {
            return Site::user;
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class OnWebFlux {
        @Bean
        SecurityWebFilterChain chain(ServerHttpSecurity http) {
            return http.csrf(csrf -> csrf.disable())
                    .httpBasic(Customizer.withDefaults())
                    .formLogin(Customizer.withDefaults())
                    .authorizeExchange(requests -> requests.pathMatchers("/status/**")
                            .authenticated()
                            .anyExchange()
                            .permitAll())
                    .build();
        }

        @Bean
        ReactiveUserDetailsService users() {
            return name -> Mono.fromSupplier(() -> Site.user(name));
        }
    }
}
