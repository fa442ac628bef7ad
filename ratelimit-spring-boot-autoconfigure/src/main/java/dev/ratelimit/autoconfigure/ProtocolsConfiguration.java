package dev.ratelimit.autoconfigure;

import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.graphql.GraphQlRefusals;
import dev.ratelimit.internal.graphql.OperationCosts;
import dev.ratelimit.internal.grpc.GrpcEntrance;
import dev.ratelimit.internal.grpc.GrpcRefusals;
import dev.ratelimit.internal.kafka.KafkaPacer;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.origin.ServedCalls;
import dev.ratelimit.internal.protocol.Connections;
import dev.ratelimit.internal.protocol.ProtocolRules;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.stomp.StompEntrance;
import dev.ratelimit.internal.stomp.StompRefusals;
import dev.ratelimit.internal.stomp.StompSessions;
import java.util.List;
import java.util.Optional;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.grpc.server.GlobalServerInterceptor;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.messaging.MessageChannel;
import org.springframework.messaging.simp.config.ChannelRegistration;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.socket.config.annotation.WebSocketMessageBrokerConfigurer;
import org.springframework.web.socket.config.annotation.WebSocketTransportRegistration;

/** The entrances beyond HTTP, each where its library is present. */
@Configuration(proxyBeanMethods = false)
final class ProtocolsConfiguration {

    static final String GRPC = "org.springframework.grpc.server.GlobalServerInterceptor";
    static final String GRAPHQL = "org.springframework.graphql.execution.DataFetcherExceptionResolver";
    static final String STOMP = "org.springframework.messaging.simp.SimpMessageHeaderAccessor";

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = {GRPC, "io.grpc.ServerInterceptor"})
    @Import({ProtocolRules.class, Connections.class, ServedCalls.class, GrpcRefusals.class})
    static final class WithGrpc {
        @Bean
        @GlobalServerInterceptor
        GrpcEntrance rateLimitGrpcEntrance(
                ProtocolRules rules,
                Connections connections,
                Account.Opener accounts,
                Origins origins,
                ServedCalls served) {
            return new GrpcEntrance(rules, connections, accounts, origins, served);
        }

        /** For the calls that come through the servlet container. */
        @Bean
        ActuatorConfiguration.Probes rateLimitGrpcProbes() {
            return new ActuatorConfiguration.Probes(
                    () -> List.of(new Route("POST", GrpcEntrance.HEALTH_SERVICE + "*")));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = GRAPHQL)
    @Import(GraphQlRefusals.class)
    static final class WithGraphQl {
        @Bean
        @ConditionalOnProperty("ratelimit.graphql.rule")
        OperationCosts rateLimitOperationCosts(
                Settings settings, Rulebook rulebook, RateLimiter limiter, Origins origins) {
            String name =
                    String.valueOf(Values.optional(settings.typed().graphql().rule()));
            rulebook.require(
                    "GraphQL",
                    rules -> Values.read("graphql.rule", () -> {
                        Rule rule = Optional.ofNullable(rules.get(name))
                                .orElseThrow(() -> Rulebook.unknown(name, rules.keySet()));
                        if (!rule.maxWait().isZero()) {
                            throw new InvalidSettingException(
                                    "An operation that waited for its turn would hold a thread.",
                                    "Give the rule max-wait: 0s.");
                        }
                        return rule;
                    }));
            return new OperationCosts(name, limiter, origins);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = {STOMP, "org.springframework.web.socket.WebSocketSession"})
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    @Import({ProtocolRules.class, Connections.class, StompEntrance.class, StompRefusals.class})
    static final class WithStomp {
        @Bean
        StompSessions rateLimitStompSessions(Connections connections, BeanFactory beans) {
            return new StompSessions(
                    connections,
                    SingletonSupplier.of(() -> beans.getBean("clientOutboundChannel", MessageChannel.class)));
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

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(
            name = {"org.springframework.kafka.annotation.KafkaListener", "org.apache.kafka.clients.consumer.Consumer"})
    static final class WithKafka {
        @Bean
        static KafkaPacer rateLimitKafkaPacer(
                ObjectProvider<KafkaListenerEndpointRegistry> registries, ObjectProvider<LimitedMethods> methods) {
            return new KafkaPacer(registries, methods);
        }
    }
}
