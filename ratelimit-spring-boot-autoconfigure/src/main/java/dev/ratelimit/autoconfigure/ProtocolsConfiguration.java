package dev.ratelimit.autoconfigure;

import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;

/** The entrances beyond HTTP, each where its library is present. */
@Configuration(proxyBeanMethods = false)
@Import({
    GrpcConfiguration.class,
    GraphQlConfiguration.class,
    StompConfiguration.class,
    KafkaConfiguration.class,
    QueueConfiguration.class
})
final class ProtocolsConfiguration {

    static final String GRPC = "org.springframework.grpc.server.GlobalServerInterceptor";
    static final String GRAPHQL = "org.springframework.graphql.execution.DataFetcherExceptionResolver";
    static final String STOMP = "org.springframework.messaging.simp.SimpMessageHeaderAccessor";
}
