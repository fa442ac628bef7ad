package dev.ratelimit.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import io.modelcontextprotocol.common.McpTransportContext;
import io.modelcontextprotocol.json.McpJsonDefaults;
import io.modelcontextprotocol.server.McpStatelessServerHandler;
import io.modelcontextprotocol.spec.McpSchema;
import io.modelcontextprotocol.spec.McpStatelessServerTransport;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.ai.mcp.annotation.McpTool;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Primary;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.web.server.ServerHttpSecurity;
import org.springframework.security.core.userdetails.ReactiveUserDetailsService;
import org.springframework.security.web.server.SecurityWebFilterChain;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Hooks;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

class McpTest {

    static class BlockingTools {
        private final Work work;

        BlockingTools(Work work) {
            this.work = work;
        }

        @McpTool
        @RateLimited(limit = "2/day")
        public String search(String text) {
            return text;
        }

        @McpTool
        @RateLimited(limit = "1 concurrent")
        public String export(String text) {
            return work.run(text);
        }
    }

    static class ReactiveTools {
        private final Work work;

        ReactiveTools(Work work) {
            this.work = work;
        }

        @McpTool
        @RateLimited(limit = "2/day")
        public Mono<String> search(String text) {
            return Mono.just(text);
        }

        @McpTool
        @RateLimited(limit = "1 concurrent")
        public Mono<String> export(String text) {
            return Mono.fromCallable(() -> work.run(text)).subscribeOn(Schedulers.boundedElastic());
        }
    }

    /** Stands in for Spring AI's WebFlux transport, which like this runs the server's answer in the request's Reactor context. */
    @RestController
    @Primary
    static class WebFluxTransport implements McpStatelessServerTransport {
        private volatile McpStatelessServerHandler server;

        @Override
        public void setMcpHandler(McpStatelessServerHandler handler) {
            server = handler;
        }

        @Override
        public Mono<Void> closeGracefully() {
            return Mono.empty();
        }

        @PostMapping("/mcp")
        Mono<McpSchema.JSONRPCResponse> post(@RequestBody String body) throws IOException {
            return server.handleRequest(
                    McpTransportContext.EMPTY,
                    McpJsonDefaults.getMapper().readValue(body, McpSchema.JSONRPCRequest.class));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @Import({Users.class, WebFluxTransport.class})
    static class OnWebFlux {
        @Bean
        ReactiveUserDetailsService userStore() {
            return name -> Mono.just(Users.find(name));
        }

        @Bean
        SecurityWebFilterChain chain(ServerHttpSecurity http) {
            return http.csrf(csrf -> csrf.disable())
                    .httpBasic(Customizer.withDefaults())
                    .build();
        }
    }

    /** Boot switches it on for the whole JVM. */
    @AfterEach
    void stopPropagating() {
        Hooks.disableAutomaticContextPropagation();
    }

    private static NodeBuilder application(Server server, Class<?> tools) {
        NodeBuilder builder = new NodeBuilder()
                .on(server)
                .secured()
                .set(
                        "spring.grpc.server.enabled=false",
                        "ratelimit.store=memory",
                        "spring.ai.mcp.server.type=" + (tools == BlockingTools.class ? "sync" : "async"))
                .with(Work.class, tools);
        return server == Server.NETTY
                ? builder.with(OnWebFlux.class).set("spring.ai.mcp.server.protocol=stateless")
                : builder.with(Users.OnServlets.class).set("spring.ai.mcp.server.protocol=streamable");
    }

    private static Http.Reply post(Node node, String user, String session, String method, String parameters) {
        List<String> headers = new ArrayList<>(List.of(
                "Authorization",
                Http.basic(user, Users.RIGHT),
                "Content-Type",
                "application/json",
                "Accept",
                "application/json, text/event-stream"));
        headers.addAll(session.isEmpty() ? List.of() : List.of("Mcp-Session-Id", session));
        String body = "{'jsonrpc':'2.0','id':1,'method':'%s','params':%s}".formatted(method, parameters);
        return node.send("POST", "/mcp", body.replace('\'', '"'), headers.toArray(String[]::new));
    }

    private static String call(Node node, String user, String tool, String text) {
        String session = post(
                        node,
                        user,
                        "",
                        "initialize",
                        "{'protocolVersion':'2025-06-18','capabilities':{},'clientInfo':{'name':'test','version':'1'}}")
                .header("Mcp-Session-Id");
        return post(node, user, session, "tools/call", "{'name':'%s','arguments':{'text':'%s'}}".formatted(tool, text))
                .body();
    }

    private static void assertCountsEachUserAndHoldsSlots(NodeBuilder application) {
        try (Node node = application.bareWeb()) {
            assertThat(call(node, "ann", "search", "found")).contains("found");
            assertThat(call(node, "ann", "search", "found")).contains("found");
            assertThat(call(node, "ann", "search", "found"))
                    .contains("\"isError\":true")
                    .containsPattern("Retry in \\d+ s");
            assertThat(call(node, "bob", "search", "found")).contains("found");

            CompletableFuture<String> held = CompletableFuture.supplyAsync(() -> call(node, "ann", "export", "hold"));
            node.bean(Work.class).awaitBegun("hold");
            assertThat(call(node, "ann", "export", "exported")).contains("Rate limit");
            assertThat(call(node, "bob", "export", "exported")).contains("exported");
            node.bean(Work.class).finish("hold");
            assertThat(held.join()).contains("hold");
            assertThat(call(node, "ann", "export", "exported")).contains("exported");
        }
    }

    @Test
    void aToolOnSpringMvcCountsEachUserAndHoldsItsSlot() {
        assertCountsEachUserAndHoldsSlots(application(Server.TOMCAT, BlockingTools.class));
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    @Tag("tools")
    void aReactiveToolCountsEachUserAndHoldsItsSlot(Server server) {
        assertCountsEachUserAndHoldsSlots(application(server, ReactiveTools.class));
    }

    @Test
    @Tag("tools")
    void aBlockingToolOnWebFluxCountsEachUserWhereReactorPropagatesItsContext() {
        assertCountsEachUserAndHoldsSlots(
                application(Server.NETTY, BlockingTools.class).set("spring.reactor.context-propagation=auto"));
    }

    @Test
    @Tag("tools")
    void aBlockingToolOnWebFluxThatWouldNotKnowItsCallerStopsTheStartUp() {
        assertThatThrownBy(() ->
                        application(Server.NETTY, BlockingTools.class).bareWeb().close())
                .hasMessageContaining("all callers would share one count")
                .hasMessageContaining("search");
    }
}
