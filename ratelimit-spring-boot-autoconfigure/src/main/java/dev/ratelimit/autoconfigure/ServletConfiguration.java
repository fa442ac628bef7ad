package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.http.QuotaHeaders;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.http.UnreachableRoutes;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.servlet.DispatchEvents;
import dev.ratelimit.internal.servlet.HandlerFinder;
import dev.ratelimit.internal.servlet.HandlerRules;
import dev.ratelimit.internal.servlet.MvcRoutes;
import dev.ratelimit.internal.servlet.OpenApiLimits;
import dev.ratelimit.internal.servlet.OpenConnections;
import dev.ratelimit.internal.servlet.PeerValve;
import dev.ratelimit.internal.servlet.RateLimitFilter;
import dev.ratelimit.internal.servlet.RefusalResolver;
import dev.ratelimit.internal.servlet.ServletOrigins;
import dev.ratelimit.internal.servlet.ServletRefusals;
import dev.ratelimit.internal.servlet.WebSecurityBridge;
import dev.ratelimit.internal.settings.Settings;
import dev.ratelimit.internal.stores.LimiterLifecycle;
import jakarta.servlet.DispatcherType;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.web.server.WebServerFactory;
import org.springframework.boot.web.server.WebServerFactoryCustomizer;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationListener;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.event.ContextRefreshedEvent;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.core.env.Environment;
import org.springframework.web.context.WebApplicationContext;

/** The filters, and what they share with the annotation in a web request. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
@ConditionalOnClass(name = "org.springframework.web.servlet.DispatcherServlet")
@Import({
    HandlerFinder.class,
    ServletOrigins.class,
    ServletRefusals.class,
    HandlerRules.class,
    DispatchEvents.class,
    RefusalResolver.class
})
final class ServletConfiguration {
    /** Boot's constant for it has moved between versions. */
    private static final int DEFAULT_SECURITY_ORDER = -100;

    @Bean
    QuotaHeaders rateLimitQuotaHeaders(Settings settings) {
        return settings.quotaHeaders();
    }

    @Bean
    EngineConfiguration.CurrentRequest rateLimitCurrentRequest(ServletOrigins origins) {
        return new EngineConfiguration.CurrentRequest(origins::current);
    }

    @Bean
    RouteRules rateLimitRouteRules(
            Rulebook rulebook,
            Claims claims,
            ListableBeanFactory beans,
            ObjectProvider<ActuatorConfiguration.Probes> probes) {
        return new RouteRules(
                rulebook,
                claims,
                () -> ActuatorConfiguration.Probes.routing(probes, new MvcRoutes(beans).ignoresCase()));
    }

    @Bean
    ApplicationListener<ContextRefreshedEvent> rateLimitRouteCheck(Rulebook rulebook, ApplicationContext context) {
        return event -> {
            // A test slice has a mock container, and only some of the handlers.
            if (event.getApplicationContext().equals(context)
                    && context instanceof WebApplicationContext web
                    && web.getServletContext() != null
                    && !web.getServletContext().getServletRegistrations().isEmpty()) {
                UnreachableRoutes unreachable = new MvcRoutes(context).unreachableIn(web.getServletContext());
                rulebook.watchRules(rules -> unreachable.warnOf(rules.values(), rulebook.warnings()));
            }
        };
    }

    @Bean(destroyMethod = "")
    OpenConnections rateLimitOpenConnections(LimiterLifecycle lifecycle) {
        return lifecycle.run(new OpenConnections());
    }

    @Bean
    @ConditionalOnMissingBean(name = "rateLimitFilterBeforeSecurity")
    FilterRegistrationBean<RateLimitFilter> rateLimitFilterBeforeSecurity(
            ServletOrigins origins, OpenConnections connections, Environment environment) {
        return register(new RateLimitFilter(FilterStage.BEFORE_SECURITY, origins, connections), environment, -1);
    }

    @Bean
    @ConditionalOnMissingBean(name = "rateLimitFilterAfterSecurity")
    FilterRegistrationBean<RateLimitFilter> rateLimitFilterAfterSecurity(
            ServletOrigins origins, OpenConnections connections, Environment environment) {
        return register(new RateLimitFilter(FilterStage.AFTER_SECURITY, origins, connections), environment, 1);
    }

    private static FilterRegistrationBean<RateLimitFilter> register(
            RateLimitFilter filter, Environment environment, int offset) {
        long order = (long) Binder.get(environment)
                        .bind("spring.security.filter.order", Integer.class)
                        .orElseGet(() -> DEFAULT_SECURITY_ORDER)
                + offset;
        FilterRegistrationBean<RateLimitFilter> registration = new FilterRegistrationBean<>(filter);
        registration.setOrder((int) Math.max(Integer.MIN_VALUE, Math.min(Integer.MAX_VALUE, order)));
        registration.setDispatcherTypes(DispatcherType.REQUEST);
        return registration;
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = {"org.apache.catalina.Valve", "org.springframework.boot.web.server.WebServerFactory"})
    @Order(Ordered.HIGHEST_PRECEDENCE)
    static final class OnTomcat implements WebServerFactoryCustomizer<WebServerFactory> {
        @Override
        public void customize(WebServerFactory factory) {
            PeerValve.addTo(factory);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.security.authentication.event.AbstractAuthenticationFailureEvent")
    @Import(WebSecurityBridge.FailedLogins.class)
    static final class WithSecurity {}

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springdoc.core.customizers.GlobalOperationCustomizer")
    static final class WithSpringdoc {
        @Bean
        OpenApiLimits rateLimitOpenApi(
                Rulebook rulebook, RouteRules routes, QuotaHeaders headers, LimitedMethods methods) {
            return new OpenApiLimits(
                    rulebook, routes, headers, handler -> methods.rulesOf(handler.getMethod(), handler.getBeanType()));
        }
    }
}
