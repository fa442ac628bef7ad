package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.aspect.LimitingInterceptor;
import dev.ratelimit.internal.aspect.MethodEntrance;
import dev.ratelimit.internal.aspect.OpenSettlements;
import dev.ratelimit.internal.aspect.RateLimitAspect;
import dev.ratelimit.internal.background.Threads;
import dev.ratelimit.internal.billing.BillingUpkeep;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.stores.LimiterLifecycle;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.ApplicationListener;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Role;
import org.springframework.context.event.ContextRefreshedEvent;

/** The annotation's advice, and what it needs at start-up and at a stop. */
@Configuration(proxyBeanMethods = false)
@Import(OwnMvcConfiguration.class)
final class AspectConfiguration {

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    @ConditionalOnMissingBean(name = "rateLimitAspect")
    static RateLimitAspect rateLimitAspect(BeanFactory beans) {
        return new RateLimitAspect(() -> new LimitingInterceptor(
                beans.getBean(LimitedMethods.class),
                beans.getBean(MethodEntrance.class),
                beans.getBean(Origins.class),
                beans.getBean(Threads.class).callbacks(),
                beans.getBean(OpenSettlements.class)));
    }

    /**
     * The unused parameters are the beans that a settlement needs. Naming them has this service started after them and
     * closed before them.
     */
    @Bean(destroyMethod = "")
    OpenSettlements rateLimitOpenSettlements(
            LimiterLifecycle lifecycle, Account.Opener accounts, BillingUpkeep journals) {
        OpenSettlements settlements = lifecycle.run(new OpenSettlements());
        lifecycle.whenClosing(settlements::beginClosing);
        return settlements;
    }

    @Bean
    ApplicationListener<ContextRefreshedEvent> rateLimitSettledRules(LimitedMethods methods, Account.Opener accounts) {
        return event -> accounts.settledRules().addAll(methods.settledRules());
    }
}
