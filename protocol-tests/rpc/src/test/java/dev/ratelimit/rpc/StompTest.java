package dev.ratelimit.rpc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Configuration;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageChannel;
import org.springframework.messaging.handler.annotation.MessageMapping;
import org.springframework.messaging.simp.annotation.SendToUser;
import org.springframework.messaging.simp.config.ChannelRegistration;
import org.springframework.messaging.simp.config.MessageBrokerRegistry;
import org.springframework.messaging.simp.stomp.StompHeaderAccessor;
import org.springframework.messaging.support.ChannelInterceptor;
import org.springframework.messaging.support.MessageHeaderAccessor;
import org.springframework.security.authentication.AuthenticationManager;
import org.springframework.stereotype.Controller;
import org.springframework.util.AntPathMatcher;
import org.springframework.web.socket.config.annotation.EnableWebSocketMessageBroker;
import org.springframework.web.socket.config.annotation.StompEndpointRegistry;
import org.springframework.web.socket.config.annotation.WebSocketMessageBrokerConfigurer;
import reactor.core.publisher.Mono;

class StompTest {
    private static final String REFUSED = StompClient.REFUSED;
    private static Node node;

    private final String user = Users.fresh();

    @Configuration(proxyBeanMethods = false)
    @EnableWebSocketMessageBroker
    static class Chat implements WebSocketMessageBrokerConfigurer {
        private final AuthenticationManager manager;

        Chat(AuthenticationManager manager) {
            this.manager = manager;
        }

        @Override
        public void registerStompEndpoints(StompEndpointRegistry endpoints) {
            endpoints.setPreserveReceiveOrder(true).addEndpoint("/stomp");
            endpoints.addEndpoint("/sockjs").withSockJS();
        }

        @Override
        public void configureMessageBroker(MessageBrokerRegistry broker) {
            broker.setPathMatcher(new AntPathMatcher("."))
                    .setApplicationDestinationPrefixes("/app", "/v2")
                    .enableSimpleBroker("/queue");
        }

        /** Logs in whoever gives a name and a password on CONNECT. */
        @Override
        public void configureClientInboundChannel(ChannelRegistration channel) {
            channel.interceptors(new ChannelInterceptor() {
                @Override
                public Message<?> preSend(Message<?> message, MessageChannel inbound) {
                    StompHeaderAccessor frame = MessageHeaderAccessor.getAccessor(message, StompHeaderAccessor.class);
                    if (frame.getLogin() != null) {
                        frame.setUser(manager.authenticate(Users.login(frame.getLogin(), frame.getPasscode())));
                    }
                    return message;
                }
            });
        }
    }

    @Controller
    @SendToUser(value = "/queue/answers", broadcast = false)
    static class Messages {
        private final Work work;
        private final RateLimiter limiter;

        Messages(Work work, RateLimiter limiter) {
            this.limiter = limiter;
            this.work = work;
        }

        @MessageMapping({"orders.create", "rooms.{room}", "by.address", "slot.blocking"})
        public String answer(String text) {
            return work.run(text);
        }

        @MessageMapping("slot.future")
        public CompletableFuture<String> later(String text) {
            return text.startsWith("hold") ? work.begin(text) : CompletableFuture.completedFuture(text);
        }

        @MessageMapping("slot.mono")
        public Mono<String> reactive(String text) {
            return Mono.fromFuture(() -> later(text));
        }

        @MessageMapping("wrapped")
        @RateLimited(limit = "100/day")
        public String wrapped() {
            throw new CompletionException(new RateLimitExceededException(limiter.tryAcquire("closed", "all")));
        }

        @MessageMapping("annotated")
        @RateLimited(limit = "1 concurrent")
        public CompletableFuture<String> annotated(String text) {
            return later(text);
        }
    }

    static NodeBuilder application() {
        return Node.withRules("""
                        login: {match: STOMP /**, key: [login-name, ip], count: failed-logins, limit: 5/15m}
                        orders: {match: STOMP /app/orders.create, limit: 2/day, plans.pro: 3/day}
                        rooms: {match: "STOMP /app/rooms.{room}", key: [user, "path:room", route], limit: 1/day}
                        address: {match: [/counted, STOMP /app/by.address], key: [ip, "header:x-test"], limit: 1/day}
                        kinds: {match: STOMP /app/orders.create, when: "header:x-kind=bulk", limit: 0/day}
                        closed: {limit: 0/day}
                        wrapped: {match: STOMP /app/wrapped, limit: 1/day, count: failures, failure-statuses: 500}
                        slots: {match: STOMP /app/slot.*, limit: 1 concurrent}
                        """)
                .set(
                        "server.forward-headers-strategy=framework",
                        "ratelimit.plan=bean:planOf",
                        "ratelimit.store=memory",
                        "spring.grpc.server.enabled=false",
                        "spring.ai.mcp.server.enabled=false")
                // Boot gives the channels its scheduler here, whose one thread a handler that blocks would take.
                .set("spring.task.scheduling.pool.size=8")
                .secured()
                .with(Users.OnServlets.class, Work.class, Chat.class, Messages.class);
    }

    @BeforeAll
    static void start() {
        node = application().bareWeb();
    }

    @AfterAll
    static void stop() {
        node.close();
    }

    private static StompClient as(String name) {
        return new StompClient(node, "/stomp").connect("login:" + name, "passcode:" + Users.RIGHT);
    }

    @Test
    void aHandshakesHeaderDoesNotHideAFramesFromACondition() {
        try (StompClient client = new StompClient(node, "/stomp", "X-Kind", "single")
                .connect("login:" + user, "passcode:" + Users.RIGHT)) {
            assertThat(client.ask("/app/orders.create", "one")).isNotEqualTo(REFUSED);
            client.send("SEND", "two", "destination:/app/orders.create", "x-kind:single", "X-KIND:bulk");
            assertThat(client.answer()).isEqualTo(REFUSED);
        }
    }

    private String sendFrom(Node server, String endpoint, String address) {
        try (StompClient client =
                new StompClient(server, endpoint, "X-Forwarded-For", address, "X-Test", user).connect()) {
            return client.ask("/app/by.address", "hello");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"/stomp", "/sockjs/websocket"})
    void aMadeUpForwardingHeaderGivesNoNewBucket(String endpoint) {
        assertThat(sendFrom(node, endpoint, "192.0.2.1")).isEqualTo("hello");
        assertThat(sendFrom(node, endpoint, "192.0.2.2")).isEqualTo(REFUSED);
        assertThat(node.get("/counted", "X-Test", user).status())
                .as("HTTP finds the same address")
                .isEqualTo(429);
    }

    @Test
    @Tag("tools")
    void aTrustedProxyNamesTheClient() {
        try (Node proxied =
                application().set("ratelimit.trusted-proxies=127.0.0.1").bareWeb()) {
            assertThat(sendFrom(proxied, "/stomp", "192.0.2.9, 192.0.2.1")).isEqualTo("hello");
            assertThat(sendFrom(proxied, "/stomp", "192.0.2.8, 192.0.2.1")).isEqualTo(REFUSED);
            assertThat(sendFrom(proxied, "/stomp", "192.0.2.9, 192.0.2.2")).isEqualTo("hello");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"/app/orders..create", "/v2/orders.create", "/v2/orders...create"})
    void everySpellingThatReachesTheHandlerIsCounted(String spelling) {
        try (StompClient client = as(user)) {
            assertThat(client.ask(spelling, "hello")).isEqualTo("hello");
            assertThat(client.ask("/app/orders.create", "hello")).isEqualTo("hello");
            assertThat(client.ask(spelling, "hello")).isEqualTo(REFUSED);
        }
    }

    @Test
    void anotherSpellingGivesNoNewVariableOrRoute() {
        try (StompClient client = as(user)) {
            assertThat(client.ask("/app/rooms.red", "hello")).isEqualTo("hello");
            assertThat(client.ask("/app/rooms..red", "hello")).isEqualTo(REFUSED);
            assertThat(client.ask("/v2/rooms.red", "hello")).isEqualTo(REFUSED);
            assertThat(client.ask("/app/rooms.blue", "hello")).isEqualTo("hello");
        }
    }

    @Test
    void theCallerIsWhoLoggedInOnConnectAndHasTheirPlan() {
        try (StompClient client = as("pro" + user)) {
            assertThat(IntStream.range(0, 4).mapToObj(i -> client.ask("/app/orders.create", "hello")))
                    .containsExactly("hello", "hello", "hello", REFUSED);
        }
    }

    @Test
    void ofEightGuessesOnConnectFiveAreChecked() {
        String wrong = Users.fresh();
        IntStream.range(0, 6).forEach(i -> as(user).close());
        for (int i = 0; i < 8; i++) {
            try (StompClient client = new StompClient(node, "/stomp")) {
                client.send("CONNECT", "", "accept-version:1.2", "login:" + user, "passcode:" + wrong);
                // Under a preserved order Spring answers no CONNECT that has failed, but it does close on a second one.
                client.send("CONNECT", "", "accept-version:1.2");
                assertThat(client.next()).startsWith("ERROR");
            }
        }
        assertThat(node.bean(Users.class).checksOf(wrong)).isEqualTo(5);
        assertThat(node.warnings()).noneMatch(warning -> warning.contains("rules.login"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"/app/slot.blocking", "/app/slot.future", "/app/slot.mono", "/app/annotated"})
    void aSlotIsHeldUntilTheWorkEndsAlsoIfItsSessionIsGone(String destination) {
        Work work = node.bean(Work.class);
        try (StompClient other = as(user)) {
            try (StompClient holder = as(user)) {
                holder.send("SEND", "hold" + user, "destination:" + destination);
                work.awaitBegun("hold" + user);
            }
            for (int i = 0; i < 3; i++) {
                Waits.sleep(Duration.ofMillis(30));
                assertThat(other.ask(destination, "hello")).isEqualTo(REFUSED);
            }
            work.finish("hold" + user);
            Waits.until(
                    "the slot is free", () -> other.ask(destination, "hello").equals("hello"));
        } finally {
            work.finish("hold" + user);
        }
    }

    @Test
    void aRefusalAmongAnExceptionsCausesIsToldAsOneAndIsNoServerError() {
        try (StompClient client = as(user)) {
            for (int i = 0; i < 2; i++) {
                client.send("SEND", "hello", "destination:/app/wrapped");
                assertThat(client.next()).contains("refused-destination:").doesNotContain("retry-after");
            }
        }
    }

    @Test
    void messagesThatAreHandledInTurnNeedOneSlot() {
        try (StompClient client = as(user)) {
            IntStream.range(0, 30).forEach(i -> client.send("SEND", "hello", "destination:/app/slot.blocking"));
            assertThat(IntStream.range(0, 30).mapToObj(i -> client.answer())).containsOnly("hello");
        }
    }
}
