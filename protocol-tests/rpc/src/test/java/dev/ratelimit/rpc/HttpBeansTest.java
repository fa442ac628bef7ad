package dev.ratelimit.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.web.KeyResolver;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A bean that reads an HTTP request can't name a caller or a plan where there is no such request. */
class HttpBeansTest {
    private static final String RULE = "api: {match: GRPC /shop.Orders/Get, limit: 2/day, key: '%s'}";

    private static NodeBuilder withBean(NodeBuilder application) {
        return application.bean("tenant", KeyResolver.class, request -> request.getHeader("tenant"));
    }

    @Test
    void aKeyFromOneStopsAGrpcServerWithItsOwnPort() {
        NodeBuilder application = withBean(GrpcTest.application(GrpcTest.Port.OWN, RULE.formatted("bean:tenant")));
        assertThatThrownBy(application::bareWeb)
                .hasStackTraceContaining("bean:tenant reads an HTTP request, which a call over GRPC");
    }

    @Test
    void aPlanFromOneStopsAStompServer() {
        NodeBuilder application = withBean(StompTest.application()).set("ratelimit.plan=bean:tenant");
        assertThatThrownBy(application::bareWeb)
                .hasStackTraceContaining("rules.orders.match")
                .hasStackTraceContaining("would lose their plans");
    }

    @Tag("tools")
    @ParameterizedTest
    @CsvSource({"TOMCAT, bean:tenant", "OWN, bean:tenant | ip"})
    void aCallThatHasAValueStarts(GrpcTest.Port port, String key) {
        try (Node node =
                withBean(GrpcTest.application(port, RULE.formatted(key))).bareWeb()) {
            assertThat(node.context().isActive()).isTrue();
        }
    }
}
