package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.gateway.CachedAnswers;
import dev.ratelimit.internal.gateway.ReactiveRouteFilters;
import dev.ratelimit.internal.gateway.ServletRouteCheck;
import dev.ratelimit.internal.gateway.ServletRouteFilters;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.servlet.ServletOrigins;
import dev.ratelimit.internal.webflux.ReactiveOrigins;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBooleanProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.cloud.gateway.server.mvc.filter.FilterSupplier;
import org.springframework.cloud.gateway.server.mvc.filter.SimpleFilterSupplier;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.Environment;

/** The gateway's filter. It exists while rate limiting is switched off too, or the routes that name it would not load. */
@Configuration(proxyBeanMethods = false)
final class GatewayConfiguration {

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
    @ConditionalOnClass(name = "org.springframework.cloud.gateway.filter.factory.GatewayFilterFactory")
    static final class OnWebFlux {

        @Bean
        ReactiveRouteFilters rateLimitRouteFilters(
                ObjectProvider<Rulebook> rulebook, ObjectProvider<ReactiveOrigins> origins) {
            return new ReactiveRouteFilters(rulebook.getIfAvailable(), origins.getIfAvailable());
        }

        @Configuration(proxyBeanMethods = false)
        @ConditionalOnClass(name = "org.springframework.cloud.gateway.filter.factory.GatewayFilterFactory")
        @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
        @ConditionalOnBooleanProperty("spring.cloud.gateway.server.webflux.filter.local-response-cache.enabled")
        @Import({CachedAnswers.BeforeCache.class, CachedAnswers.AfterCache.class})
        static final class WithResponseCache {}
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    @ConditionalOnClass(name = "org.springframework.cloud.gateway.server.mvc.filter.FilterSupplier")
    static final class OnSpringMvc {

        @Bean
        FilterSupplier rateLimitRouteFilters() {
            return new SimpleFilterSupplier(ServletRouteFilters.class);
        }

        @Bean
        @Conditional(RateLimitAutoConfiguration.IsOn.class)
        ServletRouteFilters.Entrance rateLimitRouteEntrance(Rulebook rulebook, ServletOrigins origins) {
            return new ServletRouteFilters.Entrance(rulebook, origins);
        }

        @Bean
        @Conditional(RateLimitAutoConfiguration.IsOn.class)
        static ServletRouteCheck rateLimitGatewayRouteCheck(
                Environment environment, ObjectProvider<Rulebook> rulebook) {
            return new ServletRouteCheck(environment, rulebook::getObject);
        }
    }
}
