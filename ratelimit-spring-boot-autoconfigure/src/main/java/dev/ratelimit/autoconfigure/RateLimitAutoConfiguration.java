package dev.ratelimit.autoconfigure;

import dev.ratelimit.Billing;
import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.actuate.AdminApi;
import dev.ratelimit.internal.adaptive.wiring.AdaptiveConfiguration;
import dev.ratelimit.internal.audit.ProtocolAudit;
import dev.ratelimit.internal.billing.NoBilling;
import dev.ratelimit.internal.billing.wiring.BillingConfiguration;
import dev.ratelimit.internal.engine.VerdictView;
import dev.ratelimit.internal.fairness.wiring.FairnessConfiguration;
import dev.ratelimit.internal.host.BootRedisHealth;
import dev.ratelimit.internal.host.CallerPropagation;
import dev.ratelimit.internal.host.HostCache;
import dev.ratelimit.internal.host.ProxyRegistrar;
import dev.ratelimit.internal.host.SilencedWebFilters;
import dev.ratelimit.internal.insight.wiring.InsightConfiguration;
import dev.ratelimit.internal.lease.wiring.LeaseConfiguration;
import dev.ratelimit.internal.login.wiring.LoginConfiguration;
import dev.ratelimit.internal.region.wiring.RegionConfiguration;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportRuntimeHints;
import org.springframework.context.aot.AbstractAotProcessor;
import org.springframework.core.SpringProperties;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotatedTypeMetadata;

/**
 * Sets up rate limiting from the {@code ratelimit} properties. Boot finds it by itself, so name it only to add it to a
 * test slice that leaves it out.
 *
 * <pre>
 * &#64;ImportAutoConfiguration(RateLimitAutoConfiguration.class)
 * static class WithRateLimits {}
 * </pre>
 */
@AutoConfiguration(
        afterName = {
            // These hand exceptions to the application's own handlers, which must come before the limiter's.
            "org.springframework.boot.autoconfigure.graphql.GraphQlAutoConfiguration",
            "org.springframework.boot.graphql.autoconfigure.GraphQlAutoConfiguration",
            "org.springframework.boot.grpc.server.autoconfigure.GrpcServerAutoConfiguration",
            "org.springframework.boot.autoconfigure.aop.AopAutoConfiguration",
            "org.springframework.boot.autoconfigure.data.redis.RedisAutoConfiguration",
            "org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration"
        })
@Import({GatewayConfiguration.class, BootRedisHealth.class, HostCache.class, SilencedWebFilters.class})
public final class RateLimitAutoConfiguration {
    private static final String ENABLED = "ratelimit.enabled";

    RateLimitAutoConfiguration() {}

    @Configuration(proxyBeanMethods = false)
    @Conditional(IsOn.class)
    @Import({
        EngineConfiguration.class,

        // The features, in the order in which they read a rule's settings and stand before its store.
        LoginConfiguration.class,
        BillingConfiguration.class,
        AdaptiveConfiguration.class,
        FairnessConfiguration.class,
        RegionConfiguration.class,
        LeaseConfiguration.class,
        InsightConfiguration.class,
        // The entrances, and what is shown to operators.

        ProtocolsConfiguration.class,
        ProtocolAudit.class,
        ServletConfiguration.class,
        WebFluxConfiguration.class,
        ActuatorConfiguration.class,
        CallerPropagation.class,
        ProxyRegistrar.class
    })
    @ImportRuntimeHints(RateLimitHints.class)
    static final class On {}

    @Bean
    @ConditionalOnMissingBean
    RateLimiter rateLimitSwitchedOff() {
        return (rule, key, cost) -> VerdictView.FREE;
    }

    @Bean
    @ConditionalOnMissingBean
    Billing rateLimitBillingSwitchedOff() {
        return new NoBilling();
    }

    @Bean
    @ConditionalOnMissingBean
    RateLimitAdmin rateLimitAdminSwitchedOff() {
        return new AdminApi(null);
    }

    /** Through the binder, so that "no" means off and a typo is an error rather than off. */
    static boolean isOn(Environment environment) {
        return Binder.get(environment).bind(ENABLED, Boolean.class).orElseGet(() -> true);
    }

    /** After AOT processing, {@link AheadOfTimeSwitch} decides. */
    static final class IsOn implements org.springframework.context.annotation.Condition {
        @Override
        public boolean matches(ConditionContext context, AnnotatedTypeMetadata metadata) {
            return SpringProperties.getFlag(AbstractAotProcessor.AOT_PROCESSING) || isOn(context.getEnvironment());
        }
    }
}
