package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.actuate.Admin;
import dev.ratelimit.internal.actuate.BillingOperations;
import dev.ratelimit.internal.actuate.Boot3HealthIndicator;
import dev.ratelimit.internal.actuate.CallerOperations;
import dev.ratelimit.internal.actuate.CallersEndpoint;
import dev.ratelimit.internal.actuate.InsightOperations;
import dev.ratelimit.internal.actuate.KnownFields;
import dev.ratelimit.internal.actuate.NestedField;
import dev.ratelimit.internal.actuate.NestedFieldAdvice;
import dev.ratelimit.internal.actuate.NestedFieldFilter;
import dev.ratelimit.internal.actuate.Operations;
import dev.ratelimit.internal.actuate.PageViews;
import dev.ratelimit.internal.actuate.ProbeRoutes;
import dev.ratelimit.internal.actuate.RateLimitEndpoint;
import dev.ratelimit.internal.actuate.RateLimitHealth;
import dev.ratelimit.internal.actuate.RateLimitMetrics;
import dev.ratelimit.internal.actuate.ReactivePageEndpoint;
import dev.ratelimit.internal.actuate.RuleOperations;
import dev.ratelimit.internal.actuate.RulesEndpoint;
import dev.ratelimit.internal.actuate.ServletPageEndpoint;
import dev.ratelimit.internal.actuate.Times;
import dev.ratelimit.internal.adaptive.AdaptivePools;
import dev.ratelimit.internal.billing.wiring.BillingConfiguration;
import dev.ratelimit.internal.config.Values;
import dev.ratelimit.internal.engine.RefusedCallers;
import dev.ratelimit.internal.host.Host;
import dev.ratelimit.internal.http.HostRouting;
import dev.ratelimit.internal.insight.wiring.InsightConfiguration;
import dev.ratelimit.internal.region.Regions;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.settings.Settings;
import dev.ratelimit.internal.store.DataLoss;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.stores.OpenStores;
import java.util.List;
import java.util.Locale;
import java.util.function.Supplier;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.autoconfigure.endpoint.condition.ConditionalOnAvailableEndpoint;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotatedTypeMetadata;

/** Health, metrics and the endpoint, each where its library is present. */
@Configuration(proxyBeanMethods = false)
final class ActuatorConfiguration {
    private static final String HEALTH_BEAN = "rateLimitHealthIndicator";

    /** The routes of health checks, and of the limiter's own endpoints. */
    record Probes(Supplier<List<Route>> routes, Supplier<List<Route>> ownEndpoints) {

        Probes(Supplier<List<Route>> routes) {
            this(routes, List::of);
        }

        static HostRouting routing(ObjectProvider<Probes> probes, boolean ignoresCase) {
            return new HostRouting(
                    ignoresCase,
                    probes.stream()
                            .flatMap(each -> each.routes().get().stream())
                            .toList(),
                    probes.stream()
                            .flatMap(each -> each.ownEndpoints().get().stream())
                            .toList());
        }
    }

    /** Does what Boot's own condition for a health indicator does, which is in another package in each version. */
    static final class IndicatorIsOn implements org.springframework.context.annotation.Condition {
        @Override
        public boolean matches(ConditionContext context, AnnotatedTypeMetadata metadata) {
            Binder binder = Binder.get(context.getEnvironment());
            return binder.bind("management.health.ratelimit.enabled", Boolean.class)
                    .orElseGet(() -> binder.bind("management.health.defaults.enabled", Boolean.class)
                            .orElseGet(() -> true));
        }
    }

    @Bean
    RateLimitHealth rateLimitHealthState(StoreStatus store, Settings settings) {
        String typed = settings.typed().health().degradedStatus();
        String status = typed.strip().toUpperCase(Locale.ROOT).replace('-', '_');
        if (!status.matches("[A-Z_]{1,40}")) {
            throw Values.invalid(
                    "health.degraded-status",
                    Text.quote(status) + " is not a status.",
                    "Write UP, DOWN, or one of your own such as DEGRADED.");
        }
        return new RateLimitHealth(store, status);
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.boot.health.contributor.HealthIndicator")
    @Conditional(IndicatorIsOn.class)
    static final class Boot4Health {
        @Bean
        @ConditionalOnMissingBean(name = HEALTH_BEAN)
        HealthIndicator rateLimitHealthIndicator(RateLimitHealth health) {
            return () -> Health.status(health.status())
                    .withDetails(health.store().details())
                    .build();
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = Boot3HealthIndicator.INDICATOR)
    @Conditional(IndicatorIsOn.class)
    static final class Boot3Health {
        @Bean
        @ConditionalOnMissingBean(name = HEALTH_BEAN)
        static Boot3HealthIndicator rateLimitHealthIndicator(ObjectProvider<RateLimitHealth> health) {
            return new Boot3HealthIndicator(health::getObject);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "io.micrometer.core.instrument.binder.MeterBinder")
    static final class WithMicrometer {
        @Bean
        RateLimitMetrics rateLimitMetrics(
                Rulebook rulebook,
                AdaptivePools pools,
                Regions regions,
                OpenStores stores,
                StoreStatus status,
                DataLoss dataLoss) {
            return new RateLimitMetrics(rulebook, pools, regions, status, dataLoss, stores.latencyListeners());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(
            name = "org.springframework.boot.actuate.autoconfigure.endpoint.condition.ConditionalOnAvailableEndpoint")
    @Import(KnownFields.class)
    static final class WithEndpoints {
        @Bean
        Probes rateLimitProbes(BeanFactory beans, Environment environment) {
            boolean isReactive = beans.containsBean(Host.WEBFLUX_BEAN);
            return new Probes(
                    () -> ProbeRoutes.ofHealth(beans, environment, isReactive),
                    () -> ProbeRoutes.ofOwnEndpoints(beans, environment, isReactive));
        }

        @Bean
        Times rateLimitTimes(Settings settings, OpenStores stores) {
            return new Times(settings.zone(), stores.clock());
        }

        @Bean
        Operations rateLimitOperations(Admin admin, RefusedCallers refused, Claims claims, StoreStatus status) {
            return new Operations(admin, refused, status, claims);
        }

        @Bean
        InsightOperations rateLimitInsightOperations(Rulebook rulebook, InsightConfiguration.Watch watch) {
            return new InsightOperations(rulebook, watch.insight(), watch.keep());
        }

        @Bean
        PageViews rateLimitPageViews(
                Operations operations,
                BillingConfiguration.Engine engine,
                InsightOperations insight,
                Times times,
                DataLoss dataLoss,
                BeanFactory beans) {
            return new PageViews(
                    new CallerOperations(operations, insight),
                    new BillingOperations(engine.billing(), times),
                    dataLoss,
                    new NestedField(RulesEndpoint.ID, "settings", beans));
        }

        @Bean
        @ConditionalOnAvailableEndpoint
        RateLimitEndpoint rateLimitEndpoint(
                Operations operations, BillingConfiguration.Engine engine, InsightOperations insight, Times times) {
            return new RateLimitEndpoint(operations, new BillingOperations(engine.billing(), times), insight, times);
        }

        @Bean
        @ConditionalOnAvailableEndpoint
        CallersEndpoint rateLimitCallersEndpoint(
                Operations operations, InsightOperations insight, Times times, BeanFactory beans) {
            return new CallersEndpoint(
                    new CallerOperations(operations, insight),
                    times,
                    new NestedField(CallersEndpoint.ID, "callers", beans));
        }

        @Bean
        @ConditionalOnAvailableEndpoint
        RulesEndpoint rateLimitRulesEndpoint(Admin admin, Times times, BeanFactory beans) {
            return new RulesEndpoint(
                    new RuleOperations(admin), times, new NestedField(RulesEndpoint.ID, "settings", beans));
        }

        @Configuration(proxyBeanMethods = false)
        @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
        @ConditionalOnClass(name = "org.springframework.web.servlet.mvc.method.annotation.RequestBodyAdvice")
        static final class OnMvc {
            @Bean
            @ConditionalOnAvailableEndpoint(endpoint = CallersEndpoint.class)
            NestedFieldAdvice rateLimitCallersField(CallersEndpoint endpoint) {
                return new NestedFieldAdvice(endpoint.nested());
            }

            @Bean
            @ConditionalOnAvailableEndpoint(endpoint = RulesEndpoint.class)
            NestedFieldAdvice rateLimitSettingsField(RulesEndpoint endpoint) {
                return new NestedFieldAdvice(endpoint.nested());
            }
        }

        @Configuration(proxyBeanMethods = false)
        @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
        static final class OnServlets {
            @Bean
            @ConditionalOnAvailableEndpoint
            ServletPageEndpoint rateLimitPageEndpoint(BeanFactory beans, PageViews views) {
                return new ServletPageEndpoint(beans, views);
            }
        }

        @Configuration(proxyBeanMethods = false)
        @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
        static final class OnWebFlux {
            @Bean
            @ConditionalOnAvailableEndpoint
            ReactivePageEndpoint rateLimitPageEndpoint(BeanFactory beans, PageViews views) {
                return new ReactivePageEndpoint(beans, views);
            }

            @Bean
            @ConditionalOnAvailableEndpoint(endpoint = CallersEndpoint.class)
            NestedFieldFilter rateLimitCallersField(CallersEndpoint endpoint) {
                return new NestedFieldFilter(endpoint.nested());
            }

            @Bean
            @ConditionalOnAvailableEndpoint(endpoint = RulesEndpoint.class)
            NestedFieldFilter rateLimitSettingsField(RulesEndpoint endpoint) {
                return new NestedFieldFilter(endpoint.nested());
            }
        }
    }
}
