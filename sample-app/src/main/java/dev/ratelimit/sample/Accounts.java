package dev.ratelimit.sample;

import dev.ratelimit.web.KeyResolver;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.crypto.bcrypt.BCryptPasswordEncoder;
import org.springframework.security.crypto.password.PasswordEncoder;
import org.springframework.security.provisioning.InMemoryUserDetailsManager;

/** Made-up accounts. A real application would keep these in its database. */
@Configuration(proxyBeanMethods = false)
class Accounts {
    static final Map<String, String> USERS_BY_API_KEY = Map.of(
            "free-key",
            "free-user",
            "enterprise-key",
            "enterprise-user",
            "operator-key",
            "operator",
            "payments-key",
            "payments",
            "ann-key",
            "ann",
            "bob-key",
            "bob",
            "eve-key",
            "eve",
            "ian-key",
            "ian");

    private static final Map<String, String> ORGANISATIONS =
            Map.of("ann", "acme", "bob", "acme", "eve", "globex", "ian", "initech");

    private static final Map<String, String> PLANS =
            Map.of("enterprise-user", "enterprise", "acme", "pro", "initech", "pro");

    /** A member has their organisation's plan. */
    static @Nullable String planOf(String userOrOrganisation) {
        return PLANS.get(ORGANISATIONS.getOrDefault(userOrOrganisation, userOrOrganisation));
    }

    static @Nullable String organisationOf(@Nullable String user) {
        return user == null ? null : ORGANISATIONS.get(user);
    }

    @Bean
    KeyResolver planOfUser() {
        return request -> request.getRemoteUser() == null ? null : planOf(request.getRemoteUser());
    }

    @Bean
    KeyResolver organisation() {
        return request -> organisationOf(request.getRemoteUser());
    }

    @Bean
    PasswordEncoder passwordEncoder() {
        return new BCryptPasswordEncoder();
    }

    @Bean
    UserDetailsService users(PasswordEncoder encoder) {
        return new InMemoryUserDetailsManager(
                User.withUsername("demo")
                        .password(encoder.encode("demo-password"))
                        .build(),
                User.withUsername("operator")
                        .password(encoder.encode("operator-password"))
                        .authorities("operator")
                        .build());
    }
}
