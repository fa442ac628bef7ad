package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.host.Host;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.http.UnreachableRoutes;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.servlet.PeerValve;
import dev.ratelimit.internal.servlet.ServletPeers;
import dev.ratelimit.internal.settings.Settings;
import dev.ratelimit.internal.webflux.Arrival;
import dev.ratelimit.internal.webflux.DispatchAdapter;
import dev.ratelimit.internal.webflux.HandlerLookup;
import dev.ratelimit.internal.webflux.RateLimitWebFilter;
import dev.ratelimit.internal.webflux.ReactiveOrigins;
import dev.ratelimit.internal.webflux.ReactiveRefusals;
import dev.ratelimit.internal.webflux.RefusalHandlers;
import dev.ratelimit.internal.webflux.WebFluxRoutes;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.web.server.WebServerFactory;
import org.springframework.boot.web.server.WebServerFactoryCustomizer;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationListener;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.event.ContextRefreshedEvent;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.http.server.reactive.HttpHandlerDecoratorFactory;
import org.springframework.util.ClassUtils;

/** The WebFlux filters, and what they share with the annotation in a web request. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
@ConditionalOnClass(name = "org.springframework.web.reactive.DispatcherHandler")
@Import({DispatchAdapter.class, RefusalHandlers.PassOn.class})
final class WebFluxConfiguration {

    @Bean(Host.WEBFLUX_BEAN)
    ReactiveOrigins rateLimitReactiveOrigins(
            Account.Opener accounts,
            RouteRules rules,
            ClientAddresses addresses,
            Settings settings,
            BeanFactory beans) {
        return new ReactiveOrigins(
                accounts,
                rules,
                addresses,
                settings.quotaHeaders(),
                new ReactiveRefusals(beans),
                beans,
                new HandlerLookup(beans));
    }

    @Bean
    HttpHandlerDecoratorFactory rateLimitArrivals(ClientAddresses addresses, Settings settings) {
        // With no trusted proxies, a container that has been told to read forwarded headers is all that knows the
        // client.
        boolean readsContainer = ClassUtils.isPresent(
                        "jakarta.servlet.http.HttpServletRequest", getClass().getClassLoader())
                && !settings.trustedProxies().ranges().isEmpty();
        return Arrival.recorder(
                addresses.headerName(), readsContainer ? request -> ServletPeers.ofNative(request) : null);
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

    @Bean
    RouteRules rateLimitRouteRules(
            Rulebook rulebook, Claims claims, BeanFactory beans, ObjectProvider<ActuatorConfiguration.Probes> probes) {
        return new RouteRules(
                rulebook,
                claims,
                () -> ActuatorConfiguration.Probes.routing(probes, new WebFluxRoutes(beans).ignoresCase()));
    }

    @Bean
    @ConditionalOnMissingBean(name = "rateLimitWebFilterBeforeSecurity")
    RateLimitWebFilter rateLimitWebFilterBeforeSecurity(ReactiveOrigins requests, Origins origins) {
        return new RateLimitWebFilter(FilterStage.BEFORE_SECURITY, requests, origins.key());
    }

    @Bean
    @ConditionalOnMissingBean(name = "rateLimitWebFilterAfterSecurity")
    RateLimitWebFilter rateLimitWebFilterAfterSecurity(ReactiveOrigins requests, Origins origins) {
        return new RateLimitWebFilter(FilterStage.AFTER_SECURITY, requests, origins.key());
    }

    @Bean
    ApplicationListener<ContextRefreshedEvent> rateLimitRouteCheck(
            Rulebook rulebook, RouteRules routes, Claims claims, ApplicationContext context) {
        return event -> {
            if (!event.getApplicationContext().equals(context)) {
                return;
            }
            // These two calls look beans up, which the first request must not do on its event loop.
            routes.index();
            claims.prepare();
            // A test slice has no server, and only some of the handlers.
            if (context.getEnvironment().containsProperty("local.server.port")) {
                UnreachableRoutes unreachable = new WebFluxRoutes(context)
                        .unreachable(context.getEnvironment().getProperty("spring.webflux.base-path", ""));
                rulebook.watchRules(rules -> unreachable.warnOf(rules.values(), rulebook.warnings()));
            }
        };
    }
}
