package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.grpc.GrpcArrival;
import dev.ratelimit.internal.grpc.GrpcEntrance;
import dev.ratelimit.internal.grpc.GrpcRefusals;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.origin.KeyBeans;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.origin.PasswordGate;
import dev.ratelimit.internal.origin.ServedCalls;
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
@Import({ProtocolRules.class, ServedCalls.class, GrpcRefusals.class})
final class GrpcConfiguration {
    @Bean
    @GlobalServerInterceptor
    GrpcArrival rateLimitGrpcArrival(
            ProtocolRules rules,
            PasswordGate passwords,
            Origins origins,
            ServedCalls served,
            Account.Opener accounts,
            ClientAddresses addresses,
            KeyBeans beans) {
        return new GrpcArrival(rules, passwords, origins, served, accounts, addresses, beans);
    }

    @Bean
    @GlobalServerInterceptor
    GrpcEntrance rateLimitGrpcEntrance(ProtocolRules rules, Origins origins) {
        return new GrpcEntrance(rules, origins);
    }

    /** For the calls that come through the servlet container. */
    @Bean
    ActuatorConfiguration.Probes rateLimitGrpcProbes() {
        return new ActuatorConfiguration.Probes(() -> List.of(new Route("POST", GrpcEntrance.HEALTH_SERVICE + "*")));
    }
}
