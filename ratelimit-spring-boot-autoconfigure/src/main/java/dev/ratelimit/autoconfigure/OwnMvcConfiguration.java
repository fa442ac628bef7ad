package dev.ratelimit.autoconfigure;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.servlet.DispatchEvents;
import dev.ratelimit.internal.servlet.HandlerRules;
import java.util.ArrayList;
import java.util.List;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.web.method.support.HandlerMethodReturnValueHandler;
import org.springframework.web.servlet.handler.MappedInterceptor;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;

/** For an application that extends {@code WebMvcConfigurationSupport} itself, where Spring asks no {@code WebMvcConfigurer}. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
@ConditionalOnBean(type = "org.springframework.web.servlet.config.annotation.WebMvcConfigurationSupport")
@ConditionalOnMissingBean(type = "org.springframework.web.servlet.config.annotation.DelegatingWebMvcConfiguration")
final class OwnMvcConfiguration {

    @Bean
    MappedInterceptor rateLimitHandlerRules(HandlerRules rules) {
        return new MappedInterceptor(null, rules);
    }

    @Bean
    MappedInterceptor rateLimitDispatchEvents(DispatchEvents events) {
        return new MappedInterceptor(null, events);
    }

    @Bean
    SmartInitializingSingleton rateLimitReturnValues(
            DispatchEvents events, ObjectProvider<RequestMappingHandlerAdapter> adapters) {
        return () -> adapters.forEach(adapter -> {
            List<HandlerMethodReturnValueHandler> handlers =
                    new ArrayList<>(requireNonNull(adapter.getReturnValueHandlers()));
            events.addReturnValueHandlers(handlers);
            adapter.setReturnValueHandlers(handlers);
        });
    }
}
