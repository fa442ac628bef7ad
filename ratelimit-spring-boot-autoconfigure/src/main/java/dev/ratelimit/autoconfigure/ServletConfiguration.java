package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.aspect.Guards;
import dev.ratelimit.internal.engine.Engine;
import dev.ratelimit.internal.engine.Rulebook;
import dev.ratelimit.internal.servlet.ClientAddresses;
import dev.ratelimit.internal.servlet.OpenApiLimits;
import dev.ratelimit.internal.servlet.PeerValve;
import dev.ratelimit.internal.servlet.QuotaHeaders;
import dev.ratelimit.internal.servlet.RateLimitFilter;
import dev.ratelimit.internal.servlet.RefusalResolver;
import dev.ratelimit.internal.servlet.Refusals;
import dev.ratelimit.internal.servlet.ServletCalls;
import dev.ratelimit.internal.servlet.WebSecurityBridge;
import jakarta.servlet.DispatcherType;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.web.server.WebServerFactory;
import org.springframework.boot.web.server.WebServerFactoryCustomizer;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.Ordered;

/** The filters, and what they share with the annotation in a web request. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
@ConditionalOnClass(name = "org.springframework.web.servlet.DispatcherServlet")
final class ServletConfiguration {
    @Bean
    ClientAddresses rateLimitClientAddresses(Settings settings) {
        return new ClientAddresses(settings.trustedProxies(), settings.ipv6Prefix());
    }

    @Bean
    QuotaHeaders rateLimitQuotaHeaders(Settings settings) {
        return new QuotaHeaders(
                settings.headers().contains(Settings.CLASSIC_HEADERS),
                settings.headers().contains(Settings.DRAFT_HEADERS));
    }

    @Bean
    ServletCalls rateLimitServletCalls(ClientAddresses addresses, QuotaHeaders headers, BeanFactory beans) {
        return new ServletCalls(addresses, headers, beans);
    }

    @Bean
    EngineConfiguration.CurrentCall rateLimitCurrentCall(ServletCalls calls) {
        return new EngineConfiguration.CurrentCall(calls::current);
    }

    @Bean
    Refusals rateLimitRefusals(QuotaHeaders headers, BeanFactory beans) {
        return new Refusals(headers, beans);
    }

    @Bean
    RefusalResolver rateLimitRefusalResolver(Refusals refusals, ApplicationContext context) {
        return new RefusalResolver(refusals, context);
    }

    @Bean
    @ConditionalOnMissingBean(name = "rateLimitFilterBeforeSecurity")
    FilterRegistrationBean<RateLimitFilter> rateLimitFilterBeforeSecurity(
            Engine engine, ServletCalls calls, Refusals refusals) {
        return register(new RateLimitFilter(false, engine, calls, refusals), RateLimitFilter.SECURITY_ORDER - 1);
    }

    @Bean
    @ConditionalOnMissingBean(name = "rateLimitFilterAfterSecurity")
    FilterRegistrationBean<RateLimitFilter> rateLimitFilterAfterSecurity(
            Engine engine, ServletCalls calls, Refusals refusals) {
        return register(new RateLimitFilter(true, engine, calls, refusals), RateLimitFilter.SECURITY_ORDER + 1);
    }

    private static FilterRegistrationBean<RateLimitFilter> register(RateLimitFilter filter, int order) {
        FilterRegistrationBean<RateLimitFilter> registration = new FilterRegistrationBean<>(filter);
        registration.setOrder(order);
        registration.setDispatcherTypes(DispatcherType.REQUEST);
        return registration;
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = {"org.apache.catalina.Valve", "org.springframework.boot.web.server.WebServerFactory"})
    static final class OnTomcat {
        @Bean
        PeerRecording rateLimitPeerRecording() {
            return new PeerRecording();
        }
    }

    static final class PeerRecording implements WebServerFactoryCustomizer<WebServerFactory>, Ordered {
        @Override
        public void customize(WebServerFactory factory) {
            PeerValve.addTo(factory);
        }

        @Override
        public int getOrder() {
            return HIGHEST_PRECEDENCE;
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.security.authentication.event.AbstractAuthenticationFailureEvent")
    static final class WithSecurity {
        @Bean
        WebSecurityBridge.FailedLogins rateLimitFailedLogins() {
            return new WebSecurityBridge.FailedLogins();
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springdoc.core.customizers.GlobalOperationCustomizer")
    static final class WithSpringdoc {
        @Bean
        OpenApiLimits rateLimitOpenApi(Rulebook rulebook, QuotaHeaders headers, Guards guards) {
            return new OpenApiLimits(
                    rulebook, headers, handler -> guards.rulesOf(handler.getMethod(), handler.getBeanType()));
        }
    }
}
