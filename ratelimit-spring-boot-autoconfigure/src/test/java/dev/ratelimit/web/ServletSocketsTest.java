package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.WebSocket;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Configuration;
import org.springframework.web.socket.config.annotation.EnableWebSocket;
import org.springframework.web.socket.config.annotation.WebSocketConfigurer;
import org.springframework.web.socket.config.annotation.WebSocketHandlerRegistry;
import org.springframework.web.socket.handler.TextWebSocketHandler;
import org.springframework.web.socket.server.standard.StandardWebSocketUpgradeStrategy;
import org.springframework.web.socket.server.support.DefaultHandshakeHandler;

class ServletSocketsTest {
    @Configuration(proxyBeanMethods = false)
    @EnableWebSocket
    static class Sockets implements WebSocketConfigurer {
        @Override
        public void registerWebSocketHandlers(WebSocketHandlerRegistry registry) {
            registry.addHandler(new TextWebSocketHandler(), "/socket")
                    .setHandshakeHandler(new DefaultHandshakeHandler(new StandardWebSocketUpgradeStrategy()));
        }
    }

    @Test
    void aWebSocketHoldsItsSlotButLeavesTheAdaptivePool() {
        try (Node node = StoreKind.MEMORY.withRules("""
                shed: {match: /socket, limit: adaptive min 1 max 1}
                open: {match: /socket, key: global, limit: 2 concurrent}
                """).with(Sockets.class).bareWeb()) {
            WebSocket socket = HttpClient.newHttpClient()
                    .newWebSocketBuilder()
                    .buildAsync(URI.create("ws://127.0.0.1:" + node.port() + "/socket"), new WebSocket.Listener() {})
                    .join();

            Waits.until("the pool is empty", () -> node.gauge("ratelimit.adaptive.running") == 0);
            assertThat(node.left("open", "global=")).containsExactly(1L);
            socket.abort();
        }
    }
}
