package dev.ratelimit.sample;

import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.annotation.Order;
import org.springframework.http.HttpMethod;
import org.springframework.security.authentication.BadCredentialsException;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.http.SessionCreationPolicy;
import org.springframework.security.core.authority.AuthorityUtils;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.authentication.preauth.PreAuthenticatedAuthenticationToken;
import org.springframework.security.web.authentication.preauth.RequestHeaderAuthenticationFilter;
import org.springframework.security.web.context.RequestAttributeSecurityContextRepository;

/** HTTP Basic at one path and for operators, a form at another, and API keys everywhere else. */
@Configuration(proxyBeanMethods = false)
class SecurityConfiguration {
    @Bean
    @Order(1)
    SecurityFilterChain basicLogin(HttpSecurity http) {
        return http.securityMatcher("/token")
                .csrf(csrf -> csrf.disable())
                .httpBasic(Customizer.withDefaults())
                .authorizeHttpRequests(requests -> requests.anyRequest().authenticated())
                .build();
    }

    @Bean
    @Order(2)
    SecurityFilterChain formLogin(HttpSecurity http) {
        return http.securityMatcher("/login", "/default-ui.css")
                .formLogin(Customizer.withDefaults())
                .build();
    }

    /** An operator in a browser. Reading needs the authority too, since the answers name customers. */
    @Bean
    @Order(3)
    SecurityFilterChain operators(HttpSecurity http) {
        return http.securityMatcher(request -> request.getRequestURI().startsWith("/actuator/ratelimit")
                        && request.getHeader("X-API-Key") == null)
                .httpBasic(Customizer.withDefaults())
                .authorizeHttpRequests(requests -> requests.anyRequest().hasAuthority("operator"))
                .build();
    }

    @Bean
    @Order(4)
    SecurityFilterChain apiKeys(HttpSecurity http) {
        RequestHeaderAuthenticationFilter filter = new RequestHeaderAuthenticationFilter();
        filter.setPrincipalRequestHeader("X-API-Key");
        filter.setExceptionIfHeaderMissing(false);
        filter.setSecurityContextRepository(new RequestAttributeSecurityContextRepository());
        filter.setAuthenticationManager(attempt -> {
            String user = Accounts.USERS_BY_API_KEY.get(attempt.getName());
            if (user == null) {
                throw new BadCredentialsException("Unknown API key");
            }
            return new PreAuthenticatedAuthenticationToken(user, "", AuthorityUtils.createAuthorityList(user));
        });
        // No cookie authenticates anything here, so there is no request to forge.
        return http.addFilter(filter)
                .csrf(csrf -> csrf.disable())
                .sessionManagement(sessions -> sessions.sessionCreationPolicy(SessionCreationPolicy.STATELESS))
                .authorizeHttpRequests(requests -> requests.requestMatchers("/webhooks/**")
                        .hasAuthority("payments")
                        .requestMatchers(HttpMethod.GET, "/actuator/health/**", "/actuator/prometheus")
                        .permitAll()
                        .requestMatchers("/actuator/**")
                        .hasAuthority("operator")
                        .anyRequest()
                        .permitAll())
                .build();
    }
}
