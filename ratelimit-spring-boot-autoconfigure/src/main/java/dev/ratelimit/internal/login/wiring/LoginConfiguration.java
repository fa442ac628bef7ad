package dev.ratelimit.internal.login.wiring;

import dev.ratelimit.internal.login.GuardedManagers;
import dev.ratelimit.internal.login.LastGuesses;
import dev.ratelimit.internal.login.LoginGuard;
import dev.ratelimit.internal.login.LoginReader;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;

/** The login guard, and its place in front of Spring Security's authentication managers where those are present. */
@Configuration(proxyBeanMethods = false)
@Import({LoginReader.class, LoginGuard.class, LastGuesses.class, LoginAudit.class})
public final class LoginConfiguration {

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.security.authentication.AuthenticationManager")
    static final class WithSecurity {
        @Bean
        static GuardedManagers rateLimitGuardedManagers(ConfigurableListableBeanFactory beans) {
            return new GuardedManagers(beans);
        }
    }
}
