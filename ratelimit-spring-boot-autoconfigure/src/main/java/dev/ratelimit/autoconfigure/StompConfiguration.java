package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.protocol.Connections;
import dev.ratelimit.internal.protocol.ProtocolRules;
import dev.ratelimit.internal.stomp.StompEntrance;
import dev.ratelimit.internal.stomp.StompRefusals;
import dev.ratelimit.internal.stomp.StompSessions;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.messaging.MessageChannel;
import org.springframework.messaging.simp.config.ChannelRegistration;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.socket.config.annotation.WebSocketMessageBrokerConfigurer;
import org.springframework.web.socket.config.annotation.WebSocketTransportRegistration;

/** The entrance for STOMP, where its library is present. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = {ProtocolsConfiguration.STOMP, "org.springframework.web.socket.WebSocketSession"})
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
@Import({ProtocolRules.class, Connections.class, StompEntrance.class, StompRefusals.class})
final class StompConfiguration {
    @Bean
    StompSessions rateLimitStompSessions(Connections connections, BeanFactory beans) {
        return new StompSessions(
                connections, SingletonSupplier.of(() -> beans.getBean("clientOutboundChannel", MessageChannel.class)));
    }

    /** It has no order, so it comes after the application's and Spring Security's. */
    @Bean
    WebSocketMessageBrokerConfigurer rateLimitStompConfigurer(ObjectProvider<StompEntrance> entrance) {
        return new WebSocketMessageBrokerConfigurer() {
            @Override
            public void configureClientInboundChannel(ChannelRegistration channel) {
                channel.interceptors(entrance.getObject());
            }

            @Override
            public void configureWebSocketTransport(WebSocketTransportRegistration transport) {
                transport.addDecoratorFactory(StompSessions::notingHandshakes);
            }
        };
    }
}
