package com.example.protocols;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.reflect.Type;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.springframework.messaging.simp.stomp.StompHeaders;
import org.springframework.messaging.simp.stomp.StompSession;
import org.springframework.messaging.simp.stomp.StompSessionHandlerAdapter;
import org.springframework.web.socket.WebSocketHttpHeaders;
import org.springframework.web.socket.client.standard.StandardWebSocketClient;
import org.springframework.web.socket.messaging.WebSocketStompClient;

record StompChecks(Http http) {
    private final class Client extends StompSessionHandlerAdapter {
        private final BlockingQueue<String> heard = new LinkedBlockingQueue<>();
        private final StompSession session;

        Client(String user) {
            WebSocketHttpHeaders handshake = new WebSocketHttpHeaders();
            if (user != null) {
                handshake.add("Authorization", Http.credentials(user));
            }
            session = new WebSocketStompClient(new StandardWebSocketClient())
                    .connectAsync("ws://127.0.0.1:" + http.port() + "/stomp", handshake, this)
                    .join();
            List.of("/user/queue/errors", "/user/queue/answers", "/topic/*")
                    .forEach(destination -> session.subscribe(destination, this));
        }

        @Override
        public Type getPayloadType(StompHeaders headers) {
            return byte[].class;
        }

        @Override
        public void handleFrame(StompHeaders headers, Object payload) {
            heard.add(
                    headers.containsKey("retry-after")
                            ? headers.getFirst("refused-destination") + " in " + headers.getFirst("retry-after")
                            : new String((byte[]) payload, StandardCharsets.UTF_8));
        }

        String send(String destination) throws InterruptedException {
            session.send(destination, "hello".getBytes(StandardCharsets.UTF_8));
            return heard.poll(20, TimeUnit.SECONDS);
        }

        void isServed(int times, String destination) throws InterruptedException {
            for (int i = 0; i < times; i++) {
                assertThat(send(destination)).isEqualTo("hello");
            }
            assertThat(send(destination)).matches(destination + " in \\d{5}");
            assertThat(send("/app/echo")).as("the connection stays open").isEqualTo("hello");
            session.disconnect();
        }
    }

    void all() throws InterruptedException {
        for (String destination : List.of("/app/orders", "/app/say")) {
            new Client("sam" + destination).isServed(3, destination);
            assertThat(http.remaining("pro-sam" + destination)).isEqualTo("4");
            new Client("pro-sam" + destination).isServed(4, destination);
        }
        new Client(null).isServed(3, "/app/say");
        new Client(null).isServed(0, "/app/orders");
        new Client("sam").isServed(1, "/topic/red");
        new Client("sam").isServed(1, "/topic/blue");
        Client hasty = new Client("sam");
        assertThat(hasty.send("/topic/patient")).isEqualTo("hello");
        assertThat(hasty.send("/topic/patient")).startsWith("/topic/patient in ");
        assertThat(new Client("sam").send("/app/shout")).isEqualTo("Our own words");
    }
}
