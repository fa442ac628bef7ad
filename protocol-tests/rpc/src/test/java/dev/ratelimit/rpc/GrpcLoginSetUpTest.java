package dev.ratelimit.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import io.grpc.Status;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.grpc.server.GlobalServerInterceptor;
import org.springframework.grpc.server.lifecycle.GrpcServerLifecycle;
import org.springframework.grpc.server.security.AuthenticationProcessInterceptor;
import org.springframework.grpc.server.security.GrpcSecurity;
import org.springframework.security.authentication.ProviderManager;
import org.springframework.security.authentication.dao.DaoAuthenticationProvider;
import org.springframework.security.config.Customizer;

@Tag("tools")
class GrpcLoginSetUpTest {
    private static final String RULE =
            "login: {match: GRPC /**, key: [login-name, ip], count: failed-logins, limit: 5/15m}";

    @Configuration(proxyBeanMethods = false)
    static class WithItsOwnManager {
        @Bean
        @GlobalServerInterceptor
        AuthenticationProcessInterceptor basic(GrpcSecurity grpc, Users users) throws Exception {
            DaoAuthenticationProvider provider = new DaoAuthenticationProvider(Users::find);
            provider.setPasswordEncoder(users);
            return grpc.authorizeRequests(calls -> calls.allRequests().authenticated())
                    .httpBasic(Customizer.withDefaults())
                    .authenticationManager(new ProviderManager(provider))
                    .build();
        }
    }

    @Test
    void basicIsGuardedUnderAManagerThatIsNoBean() {
        try (Node node = GrpcTest.application(GrpcTest.Port.OWN, RULE)
                        .with(WithItsOwnManager.class)
                        .bareWeb();
                GrpcClient client =
                        GrpcClient.at(node.bean(GrpcServerLifecycle.class).getPort())) {
            assertThat(IntStream.range(0, 7).mapToObj(i -> client.callAs("ann", "Echo", "")))
                    .containsOnly(Status.Code.OK);
            for (int i = 0; i < 8; i++) {
                client.call(
                        "Echo",
                        "",
                        "authorization",
                        Http.basic("decoy" + i, "x"),
                        "authorization",
                        Http.basic("ann", "wrong"));
            }
            assertThat(node.bean(Users.class).checksOf("wrong")).isEqualTo(5);
        }
    }

    @Test
    void aLoginRuleThatTheContainersFiltersWouldBypassStopsTheStartUp() {
        assertThatThrownBy(() -> GrpcTest.application(GrpcTest.Port.TOMCAT, RULE)
                        .bareWeb()
                        .close())
                .hasMessageContaining("ratelimit.rules.login.match")
                .hasMessageContaining("servlet container");
    }
}
