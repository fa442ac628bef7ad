package dev.ratelimit.rpc;

import static io.grpc.Status.Code.NOT_FOUND;
import static io.grpc.Status.Code.OK;
import static io.grpc.Status.Code.RESOURCE_EXHAUSTED;
import static io.grpc.Status.Code.UNAUTHENTICATED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.ratelimit.Billing;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.Waits;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.Status;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.apache.catalina.connector.Connector;
import org.apache.coyote.http2.Http2Protocol;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.tomcat.TomcatConnectorCustomizer;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.annotation.Order;
import org.springframework.grpc.server.GlobalServerInterceptor;
import org.springframework.grpc.server.lifecycle.GrpcServerLifecycle;
import org.springframework.grpc.server.security.AuthenticationProcessInterceptor;
import org.springframework.grpc.server.security.GrpcSecurity;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.config.Customizer;
import org.springframework.security.core.context.SecurityContextHolder;

@ParameterizedClass
@EnumSource
class GrpcTest {
    enum Port {
        OWN,
        TOMCAT
    }

    private static Node node;
    private static GrpcClient client;
    private static int grpcPort;

    private final Port port;
    private final String user = Users.fresh();
    private final String wrong = Users.fresh();
    /** Calls that are cancelled have a connection of their own, so that its fate touches no other call. */
    private final GrpcClient leaver = GrpcClient.at(grpcPort);

    GrpcTest(Port port) {
        this.port = port;
    }

    @Configuration(proxyBeanMethods = false)
    static class Logins {
        @Bean
        @GlobalServerInterceptor
        @ConditionalOnProperty(name = "spring.grpc.server.servlet.enabled", havingValue = "false")
        AuthenticationProcessInterceptor basic(GrpcSecurity grpc) throws Exception {
            return grpc.authorizeRequests(calls -> calls.allRequests().permitAll())
                    .httpBasic(Customizer.withDefaults())
                    .build();
        }

        /** Tomcat can refuse a write to a client who has left, before it tells any listener of that. */
        @Bean
        Filter refusingTheFirstWrite() {
            return (request, response, chain) -> {
                AtomicBoolean refuses = new AtomicBoolean(((HttpServletRequest) request).getHeader("x-gone") != null);
                chain.doFilter(request, new HttpServletResponseWrapper((HttpServletResponse) response) {
                    @Override
                    public void setStatus(int status) {
                        if (refuses.getAndSet(false)) {
                            throw new IllegalStateException("The response can't be used after an error");
                        }
                        super.setStatus(status);
                    }
                });
            };
        }

        /** The application's own login, which believes the header x-user. */
        @Bean
        @GlobalServerInterceptor
        @Order(10)
        ServerInterceptor byHeader() {
            return new ServerInterceptor() {
                @Override
                public <Q, R> ServerCall.Listener<Q> interceptCall(
                        ServerCall<Q, R> call, Metadata metadata, ServerCallHandler<Q, R> next) {
                    String name = metadata.get(GrpcClient.key("x-user"));
                    if (name == null) {
                        return next.startCall(call, metadata);
                    }
                    SecurityContextHolder.setContext(SecurityContextHolder.createEmptyContext());
                    SecurityContextHolder.getContext()
                            .setAuthentication(UsernamePasswordAuthenticationToken.authenticated(name, "", List.of()));
                    try {
                        return next.startCall(call, metadata);
                    } finally {
                        SecurityContextHolder.clearContext();
                    }
                }
            };
        }
    }

    /** Tomcat takes many tiny or reset calls on one connection for an attack, and closes it under the other calls. */
    static class NoOverheadLimit implements TomcatConnectorCustomizer {
        @Override
        public void customize(Connector connector) {
            Http2Protocol http2 = (Http2Protocol) connector.findUpgradeProtocols()[0];
            http2.setOverheadCountFactor(0);
            http2.setOverheadResetFactor(0);
            http2.setOverheadDataThreshold(0);
            http2.setOverheadWindowUpdateThreshold(0);
        }
    }

    static NodeBuilder application(Port port, String rules) {
        return Node.withRules(rules + """

                        one-at-a-time: {limit: 1 concurrent}
                        tokens: {key: user, limit: 1000/month, algorithm: fixed-window, billed: true}
                        closed: {limit: 0/day}
                        """)
                .set(
                        "spring.grpc.server.servlet.enabled=" + (port == Port.TOMCAT),
                        "spring.grpc.server.port=0",
                        "spring.grpc.server.address=127.0.0.1",
                        "spring.grpc.server.shutdown.grace-period=0",
                        "server.http2.enabled=true",
                        "spring.ai.mcp.server.enabled=false",
                        "ratelimit.store=memory")
                .secured()
                .with(Users.OnServlets.class, Work.class, Orders.class, NoOverheadLimit.class);
    }

    @BeforeParameterizedClassInvocation
    static void start(Port port) {
        node = application(port, """
                        login: {match: [/**, GRPC /**], key: [login-name, ip], count: failed-logins, limit: 5/15m, ban: 15m}
                        many-names: {match: [/**, GRPC /**], key: ip, count: failed-logins, limit: 1000/day, headers: none}
                        api: {match: GRPC /shop.Orders/Get, limit: 2/day, plans.pro: 3/day}
                        slots: {match: GRPC /shop.Orders/Matched*, limit: 1 concurrent}
                        wrapped: {match: GRPC /shop.Orders/Wrapped, limit: 1/day, count: failures, failure-statuses: 500}
                        kinds: {match: GRPC /shop.Orders/Get, when: ["header:x-kind=bulk", user], limit: 0/day}
                        http: {match: /**, key: "header:x-client", missing-key: skip, limit: 1/day}
                        """)
                .set("ratelimit.plan=bean:planOf", "ratelimit.headers=draft-10")
                .with(Logins.class)
                .bareWeb();
        grpcPort = port == Port.OWN ? node.bean(GrpcServerLifecycle.class).getPort() : node.port();
        client = GrpcClient.at(grpcPort);
    }

    @AfterParameterizedClassInvocation(injectArguments = false)
    static void stop() {
        client.close();
        node.close();
    }

    @AfterEach
    void hangUp() {
        leaver.close();
    }

    @Test
    void aConditionFitsAnyOfAHeadersValues() {
        String login = Http.basic(user, Users.RIGHT);
        assertThat(client.call("Get", "", "authorization", login, "x-kind", "single"))
                .isEqualTo(Status.Code.OK);
        assertThat(client.call("Get", "", "authorization", login, "x-kind", "single", "x-kind", "bulk"))
                .isEqualTo(Status.Code.RESOURCE_EXHAUSTED);
    }

    private Status.Code logIn(String name, String password) {
        return client.call("Echo", "", "authorization", Http.basic(name, password));
    }

    private int wrongChecks() {
        return node.bean(Users.class).checksOf(wrong);
    }

    @Test
    void ofTwentyParallelGuessesFiveAreChecked() {
        List<Status.Code> codes = Parallel.map(20, 20, i -> logIn(user, wrong));
        assertThat(wrongChecks()).isEqualTo(5);
        assertThat(Collections.frequency(codes, UNAUTHENTICATED)).isEqualTo(5);
        assertThat(Collections.frequency(codes, RESOURCE_EXHAUSTED)).isEqualTo(15);
        assertThat(node.get("/", "Authorization", Http.basic(user, Users.RIGHT)).status())
                .as("the ban holds over HTTP")
                .isEqualTo(429);
        assertThat(logIn("other" + user, Users.RIGHT)).isEqualTo(OK);
    }

    @Test
    void rightPasswordsAndAUserStoreThatIsDownUseNoTries() {
        assertThat(Parallel.map(10, 10, i -> logIn(user, Users.RIGHT))).containsOnly(OK);
        assertThat(IntStream.range(0, 7).mapToObj(i -> logIn(Users.OUTAGE, wrong)))
                .doesNotContain(RESOURCE_EXHAUSTED);
    }

    @Test
    void aPasswordThatAHandlerChecksCountsThoughItAnswersOk() {
        assertThat(IntStream.range(0, 7).mapToObj(i -> client.call("LogIn", user + " " + wrong)))
                .containsExactly(OK, OK, OK, OK, OK, RESOURCE_EXHAUSTED, RESOURCE_EXHAUSTED);
        assertThat(wrongChecks()).isEqualTo(5);
    }

    @Test
    void theCallerIsWhomAnInterceptorHasLoggedInAndHasTheirPlan() {
        assertThat(IntStream.range(0, 3).mapToObj(i -> client.callAs(user, "Get", "")))
                .containsExactly(OK, OK, RESOURCE_EXHAUSTED);
        assertThat(IntStream.range(0, 4).mapToObj(i -> client.call("Get", "", "x-user", "pro" + user)))
                .containsExactly(OK, OK, OK, RESOURCE_EXHAUSTED);
    }

    @ParameterizedTest
    @CsvSource({
        "Matched, hold",
        "Annotated, hold",
        "MatchedStream, hold",
        "AnnotatedStream, hold",
        "Matched, elsewhere",
        "Annotated, elsewhere"
    })
    void aSlotIsHeldWhileTheHandlerRunsAfterItsClientHasCancelled(String method, String how) {
        Work work = node.bean(Work.class);
        GrpcClient.Call call = leaver.startAs(user, method, how + user);
        work.awaitBegun(how + user);
        call.handle().cancel("Enough", null);
        try {
            // Nothing tells when the server has seen the cancel. A slow machine only makes this test milder.
            for (int i = 0; i < 4; i++) {
                Waits.sleep(Duration.ofMillis(50));
                assertThat(client.callAs(user, method, "")).isEqualTo(RESOURCE_EXHAUSTED);
            }
        } finally {
            work.finish(how + user);
        }
        Waits.until("the slot is free", () -> client.callAs(user, method, "") == OK);
    }

    @ParameterizedTest
    @ValueSource(strings = {"MatchedStream", "AnnotatedStream"})
    void anOpenStreamHoldsItsSlotUntilItsClientLeavesWhichIsNoFailedLogin(String method) {
        GrpcClient.Call call = leaver.startAs(user, method, "open" + user);
        node.bean(Work.class).awaitBegun("open" + user);
        assertThat(client.callAs(user, method, "")).isEqualTo(RESOURCE_EXHAUSTED);
        call.handle().cancel("Enough", null);
        Waits.until("the slot is free", () -> client.callAs(user, method, "") == OK);
        IntStream.range(0, 6).forEach(i -> logIn(user, wrong));
        assertThat(wrongChecks()).isEqualTo(5);
    }

    private void assertBilled(long units) {
        Billing billing = node.bean(Billing.class);
        Waits.until(
                "no reservation is open",
                () -> billing.statement("tokens", user).getReserved() == 0);
        assertThat(billing.statement("tokens", user).getUsed()).isEqualTo(units);
    }

    @Test
    void aBilledCallPaysWhatSettleSaysAndAFailedOneNothing() {
        assertThat(client.callAs(user, "Billed", "twelve chars")).isEqualTo(OK);
        assertBilled(12);
        assertThat(client.callAs(user, "Billed", "missing")).isEqualTo(NOT_FOUND);
        assertThat(client.callAs(user, "Billed", "broken")).isEqualTo(Status.Code.UNKNOWN);
        assertBilled(12);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "until cancelled"})
    void aBilledCallThatIsCancelledStillPaysForItsWork(String ending) {
        String text = "hold" + user + ending;
        GrpcClient.Call call = leaver.startAs(user, "Billed", text);
        node.bean(Work.class).awaitBegun(text);
        assertThat(node.bean(Billing.class).statement("tokens", user).getReserved())
                .isEqualTo(200);
        call.handle().cancel("Enough", null);
        node.bean(Work.class).finish(text);
        assertBilled(text.length());
    }

    @Test
    void aBilledCallPaysIfOnlyAFailedWriteShowsThatItsClientHasLeft() {
        assumeTrue(port == Port.TOMCAT, "Only a servlet's response throws at a write");
        String login = Http.basic(user, Users.RIGHT);
        assertThat(leaver.call("Billed", "twelve chars", "authorization", login, "x-gone", "yes"))
                .isNotEqualTo(OK);
        assertBilled(12);
    }

    @Test
    void aRefusalAmongAnExceptionsCausesIsAnsweredAsOneAndIsNoServerError() {
        for (int i = 0; i < 2; i++) {
            GrpcClient.Reply reply = client.startAs(user, "Wrapped", "").reply().join();
            assertThat(reply.code()).isEqualTo(RESOURCE_EXHAUSTED);
            assertThat(reply.trailers().get(GrpcClient.key("grpc-retry-pushback-ms")))
                    .isEqualTo("-1");
        }
    }

    @Test
    void quotasAreInTheHeadersOfACallWithNoMessageAndNotInItsTrailers() {
        assumeTrue(port == Port.TOMCAT, "Only HTTP's rules show their quotas");
        for (Status.Code expected : List.of(NOT_FOUND, RESOURCE_EXHAUSTED)) {
            GrpcClient.Reply reply =
                    client.start("Echo", "missing", "x-client", user).reply().join();
            assertThat(reply.code()).isEqualTo(expected);
            assertThat(reply.sent().keys()).contains("ratelimit", "ratelimit-policy");
            assertThat(reply.trailers().keys()).noneMatch(name -> name.contains("ratelimit"));
        }
    }
}
