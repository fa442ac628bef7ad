package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.origin.KeyBeans;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.protocol.ProtocolRules;
import dev.ratelimit.internal.stomp.FutureAnswers;
import dev.ratelimit.internal.stomp.Handshakes;
import dev.ratelimit.internal.stomp.StompEntrance;
import dev.ratelimit.internal.stomp.StompRefusals;
import dev.ratelimit.internal.stomp.StompSessions;
import java.util.List;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.messaging.MessageChannel;
import org.springframework.messaging.handler.invocation.AsyncHandlerMethodReturnValueHandler;
import org.springframework.messaging.handler.invocation.HandlerMethodReturnValueHandler;
import org.springframework.messaging.simp.annotation.support.SimpAnnotationMethodMessageHandler;
import org.springframework.messaging.support.InterceptableChannel;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.servlet.handler.SimpleUrlHandlerMapping;

/** The entrance for STOMP, where its library is present. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = {ProtocolsConfiguration.STOMP, "org.springframework.web.socket.WebSocketSession"})
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
@Import({ProtocolRules.class, StompRefusals.class})
final class StompConfiguration {
    private static final String ENDPOINTS = "stompWebSocketHandlerMapping";

    @Bean
    StompSessions rateLimitStompSessions(KeyBeans keys, BeanFactory beans) {
        return new StompSessions(
                keys, SingletonSupplier.of(() -> beans.getBean("clientOutboundChannel", MessageChannel.class)));
    }

    /**
     * Adds the interceptors once Spring has set up its channels, because they must be the first and the last in the
     * list.
     */
    @Bean
    SmartInitializingSingleton rateLimitStompEntrance(
            ProtocolRules rules, StompSessions sessions, Account.Opener accounts, Origins origins, BeanFactory beans) {
        return () -> {
            if (!beans.containsBean(ENDPOINTS)) {
                return;
            }
            beans.getBean(ENDPOINTS, SimpleUrlHandlerMapping.class).getUrlMap().values().stream()
                    .distinct()
                    .forEach(new Handshakes(origins)::addTo);
            SimpAnnotationMethodMessageHandler handlers =
                    beans.getBean("simpAnnotationMethodMessageHandler", SimpAnnotationMethodMessageHandler.class);
            followFutures(handlers, origins);
            StompEntrance entrance = new StompEntrance(rules, sessions, handlers, accounts, origins);
            InterceptableChannel inbound = beans.getBean("clientInboundChannel", InterceptableChannel.class);
            // Only Spring's last interceptor, which seals the headers, comes after ours. Interceptors hear of a
            // handler's return in reverse order, so ours frees the slot before the session's next message is let in.
            inbound.addInterceptor(inbound.getInterceptors().size() - 1, entrance);
            inbound.addInterceptor(0, entrance.connects());
        };
    }

    private static void followFutures(SimpAnnotationMethodMessageHandler handlers, Origins origins) {
        List<HandlerMethodReturnValueHandler> following = handlers.getReturnValueHandlers().stream()
                .map(answers -> answers instanceof AsyncHandlerMethodReturnValueHandler async
                        ? new FutureAnswers(async, origins)
                        : answers)
                .toList();
        // The setter appends to the existing handlers, and null clears them.
        handlers.setReturnValueHandlers(null);
        handlers.setReturnValueHandlers(following);
    }
}
