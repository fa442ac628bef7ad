package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.grpc.GrpcEntrance;
import dev.ratelimit.internal.grpc.GrpcRefusals;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.origin.ServedCalls;
import dev.ratelimit.internal.protocol.Connections;
import dev.ratelimit.internal.protocol.ProtocolRules;
import dev.ratelimit.internal.rule.Route;
import java.util.List;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.grpc.server.GlobalServerInterceptor;

/** The entrance for gRPC, where its library is present. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = {ProtocolsConfiguration.GRPC, "io.grpc.ServerInterceptor"})
@Import({ProtocolRules.class, Connections.class, ServedCalls.class, GrpcRefusals.class})
final class GrpcConfiguration {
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
        return new ActuatorConfiguration.Probes(() -> List.of(new Route("POST", GrpcEntrance.HEALTH_SERVICE + "*")));
    }
}
