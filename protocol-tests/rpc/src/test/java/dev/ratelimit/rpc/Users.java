package dev.ratelimit.rpc;

import dev.ratelimit.PrincipalKeyResolver;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.security.authentication.AuthenticationManager;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.authentication.configuration.AuthenticationConfiguration;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetails;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.crypto.password.PasswordEncoder;
import org.springframework.security.web.SecurityFilterChain;

/** Any name may log in with the password "right". It counts the checks of each password. */
final class Users implements PasswordEncoder {
    static final String RIGHT = "right";
    /** The user store fails for this name. */
    static final String OUTAGE = "outage";

    /** Spring gRPC first tries its own encoder, which needs it. */
    private static final String PREFIX = "{noop}";

    private final Map<String, Integer> checks = new ConcurrentHashMap<>();

    static UserDetails find(String name) {
        if (name.equals(OUTAGE)) {
            throw new IllegalStateException("The user store is down");
        }
        return User.withUsername(name).password(PREFIX + RIGHT).build();
    }

    /** A name or password that no other test has. */
    static String fresh() {
        return UUID.randomUUID().toString();
    }

    static Authentication login(String name, String password) {
        return UsernamePasswordAuthenticationToken.unauthenticated(name, password);
    }

    int checksOf(String password) {
        return checks.getOrDefault(password, 0);
    }

    @Override
    public String encode(CharSequence raw) {
        return PREFIX + raw;
    }

    @Override
    public boolean matches(CharSequence raw, String encoded) {
        checks.merge(raw.toString(), 1, Integer::sum);
        return encoded.equals(encode(raw));
    }

    @Configuration(proxyBeanMethods = false)
    @Import(Users.class)
    static class OnServlets {
        @Bean
        UserDetailsService userStore() {
            return Users::find;
        }

        @Bean
        AuthenticationManager manager(AuthenticationConfiguration configuration) {
            return configuration.getAuthenticationManager();
        }

        @Bean
        SecurityFilterChain chain(HttpSecurity http) {
            return http.csrf(csrf -> csrf.disable())
                    .httpBasic(Customizer.withDefaults())
                    .build();
        }

        @Bean
        PrincipalKeyResolver planOf() {
            return principal -> principal.getName().startsWith("pro") ? "pro" : "free";
        }
    }
}
