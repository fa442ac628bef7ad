package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.WebSocket;
import java.net.http.WebSocketHandshakeException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.catalina.valves.RemoteIpValve;
import org.apache.tomcat.websocket.server.WsSci;
import org.eclipse.jetty.server.ForwardedRequestCustomizer;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.jetty.reactive.JettyReactiveWebServerFactory;
import org.springframework.boot.tomcat.reactive.TomcatReactiveWebServerFactory;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.web.reactive.config.WebFluxConfigurer;
import org.springframework.web.reactive.handler.SimpleUrlHandlerMapping;
import org.springframework.web.reactive.socket.WebSocketHandler;
import org.springframework.web.reactive.socket.server.WebSocketService;
import org.springframework.web.reactive.socket.server.support.HandshakeWebSocketService;
import org.springframework.web.reactive.socket.server.upgrade.ReactorNettyRequestUpgradeStrategy;
import org.springframework.web.reactive.socket.server.upgrade.StandardWebSocketUpgradeStrategy;

/** WebSockets and forwarded addresses under WebFlux, also on servlet containers. */
class WebFluxServersTest {
    @Configuration(proxyBeanMethods = false)
    static class Sockets implements WebFluxConfigurer {
        @Value("${on-netty}")
        private boolean onNetty;

        @Bean
        SimpleUrlHandlerMapping sockets() {
            return new SimpleUrlHandlerMapping(
                    Map.of("/socket", (WebSocketHandler)
                            session -> session.receive().then()),
                    -1);
        }

        @Override
        public WebSocketService getWebSocketService() {
            return new HandshakeWebSocketService(
                    onNetty ? new ReactorNettyRequestUpgradeStrategy() : new StandardWebSocketUpgradeStrategy());
        }
    }

    private static NodeBuilder webFluxOn(Server server, String rules) {
        NodeBuilder builder =
                StoreKind.MEMORY.withRules(rules).on(Server.NETTY).set("on-netty=" + (server == Server.NETTY));
        // Boot applies the native strategy through its auto-configurations for these servers, which the builder
        // excludes.
        TomcatReactiveWebServerFactory tomcat = new TomcatReactiveWebServerFactory();
        tomcat.addEngineValves(new RemoteIpValve());
        tomcat.addContextCustomizers(context -> context.addServletContainerInitializer(new WsSci(), null));
        JettyReactiveWebServerFactory jetty = new JettyReactiveWebServerFactory();
        jetty.addServerCustomizers(running -> running.getConnectors()[0]
                .getConnectionFactory(HttpConnectionFactory.class)
                .getHttpConfiguration()
                .addCustomizer(new ForwardedRequestCustomizer()));
        return switch (server) {
            case NETTY -> builder;
            case TOMCAT -> builder.bean("server", TomcatReactiveWebServerFactory.class, tomcat);
            case JETTY -> builder.bean("server", JettyReactiveWebServerFactory.class, jetty);
        };
    }

    private static CompletableFuture<WebSocket> connect(Node node) {
        return HttpClient.newHttpClient()
                .newWebSocketBuilder()
                .buildAsync(URI.create("ws://127.0.0.1:" + node.port() + "/socket"), new WebSocket.Listener() {});
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aWebSocketHoldsItsSlotButLeavesTheAdaptivePool(Server server) {
        try (Node node = webFluxOn(server, """
                shed: {match: /socket, limit: adaptive min 1 max 1}
                open: {match: /socket, key: global, limit: 2 concurrent}
                """).with(Sockets.class).bareWeb()) {
            List<WebSocket> open = List.of(connect(node).join(), connect(node).join());
            assertThatThrownBy(connect(node)::join)
                    .cause()
                    .isInstanceOfSatisfying(
                            WebSocketHandshakeException.class,
                            refusal -> assertThat(refusal.getResponse().statusCode())
                                    .isEqualTo(429));

            open.forEach(WebSocket::abort);
            Waits.until("the slots are free", () -> node.left("open", "global=").get(0) == 2);
            assertThat(node.get("/socket").status()).isEqualTo(400);
            Waits.until(
                    "a failed handshake keeps none",
                    () -> node.left("open", "global=").get(0) == 2);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "JETTY"})
    void theTrustedProxiesDecideTheAddress(Server server) {
        try (Node node = webFluxOn(server, "address: {match: /**, key: ip, limit: 5/day}")
                .set("ratelimit.trusted-proxies=127.0.0.1")
                .web()) {
            // Tomcat would skip the private address, and Jetty would take the first.
            assertThat(node.get("/a", "X-Forwarded-For", "203.0.113.7, 10.0.0.9")
                            .status())
                    .isEqualTo(200);
            assertThat(node.left("address", "ip=10.0.0.9")).containsExactly(4L);
        }
    }
}
