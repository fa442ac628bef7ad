package dev.ratelimit.sample;

import dev.ratelimit.web.KeyResolver;
import java.util.Map;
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
    static final Map<String, String> USERS_BY_API_KEY =
            Map.of("free-key", "free-user", "enterprise-key", "enterprise-user", "operator-key", "operator");

    private static final Map<String, String> PLANS = Map.of("enterprise-user", "enterprise");

    @Bean
    KeyResolver planOfUser() {
        return request -> request.getRemoteUser() == null ? null : PLANS.get(request.getRemoteUser());
    }

    @Bean
    PasswordEncoder passwordEncoder() {
        return new BCryptPasswordEncoder();
    }

    @Bean
    UserDetailsService users(PasswordEncoder encoder) {
        return new InMemoryUserDetailsManager(User.withUsername("demo")
                .password(encoder.encode("demo-password"))
                .build());
    }
}
