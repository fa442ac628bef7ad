package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.WebSocket;
import java.net.http.WebSocketHandshakeException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.reactive.config.CorsRegistry;
import org.springframework.web.reactive.config.WebFluxConfigurer;
import org.springframework.web.reactive.function.server.RouterFunction;
import org.springframework.web.reactive.function.server.RouterFunctions;
import org.springframework.web.reactive.function.server.ServerResponse;
import org.springframework.web.reactive.handler.SimpleUrlHandlerMapping;
import org.springframework.web.reactive.socket.WebSocketHandler;
import org.springframework.web.reactive.socket.server.WebSocketService;
import org.springframework.web.reactive.socket.server.support.HandshakeWebSocketService;
import org.springframework.web.reactive.socket.server.upgrade.ReactorNettyRequestUpgradeStrategy;
import org.springframework.web.server.WebFilter;
import reactor.core.publisher.Mono;

/** What only WebFlux has. */
class WebFluxTest {

    @Configuration(proxyBeanMethods = false)
    static class Routes implements WebFluxConfigurer {
        @Bean
        RouterFunction<ServerResponse> functions() {
            return RouterFunctions.route()
                    .POST("/raw", request -> request.bodyToMono(String.class).flatMap(ServerResponse.ok()::bodyValue))
                    .build();
        }

        @Bean
        SimpleUrlHandlerMapping sockets() {
            return new SimpleUrlHandlerMapping(
                    Map.of("/socket", (WebSocketHandler)
                            session -> session.receive().then()),
                    -1);
        }

        @Override
        public WebSocketService getWebSocketService() {
            return new HandshakeWebSocketService(new ReactorNettyRequestUpgradeStrategy());
        }

        @Override
        public void addCorsMappings(CorsRegistry registry) {
            registry.addMapping("/**").allowedOrigins(StackSecurity.ORIGIN);
        }
    }

    static class Quotes {
        @RateLimited(limit = "0/day")
        public void fetch() {}
    }

    @RestController
    static class Orders {
        private final Quotes quotes;

        Orders(Quotes quotes) {
            this.quotes = quotes;
        }

        @GetMapping("/order")
        @RateLimited(limit = "100/day")
        public String order(@RequestParam("catches") boolean catches) {
            try {
                quotes.fetch();
                return "ordered";
            } catch (RateLimitExceededException e) {
                throw catches ? new IllegalStateException("no quote") : e;
            }
        }

        @ExceptionHandler
        @ResponseStatus(HttpStatus.CONFLICT)
        public String anyFailure(RuntimeException failure) {
            return failure.getMessage();
        }
    }

    @AutoClose
    private static final Node NODE = StoreKind.REDIS
            .withRules("""
            raw: {match: /raw, key: "param:user", limit: 1/day}
            address: {match: /address, key: ip, limit: 1/day}
            socket: {match: /socket, key: global, limit: 1 concurrent}
            patient: {match: /patient, key: global, limit: 1 concurrent, max-wait: 1m}
            """)
            .on(Server.NETTY)
            .with(Routes.class, Quotes.class, Orders.class)
            .set("server.forward-headers-strategy=native")
            .bean(
                    "body",
                    ReactiveRejectionHandler.class,
                    (exchange, decision) -> exchange.getResponse()
                            .writeWith(Mono.just(exchange.getResponse()
                                    .bufferFactory()
                                    .wrap(decision.getReason().name().getBytes(StandardCharsets.UTF_8)))))
            .web();

    private static Http.Reply post(String path, String form) {
        return NODE.send("POST", path, form, "Content-Type", "application/x-www-form-urlencoded");
    }

    @Test
    void aFormKeepsItsBytesAndAQueryThatDisagreesBringsNoFreshAllowance() {
        assertThat(post("/raw", "x=%7e%zz&user=a").body()).isEqualTo("x=%7e%zz&user=a");
        assertThat(post("/raw?user=a", "user=a").body()).isEqualTo("LIMIT");
        assertThat(Stream.of("b", "c")
                        .map(madeUp -> post("/raw?user=" + madeUp, "user=a").status()))
                .containsExactly(200, 429);
    }

    @Test
    void nettysOwnForwardingIsNotBelievedAndARefusalHasTheMappingsCorsHeaders() {
        assertThat(NODE.get("/address", "X-Forwarded-For", "203.0.113.1").status())
                .isEqualTo(200);
        Http.Reply refused = NODE.get("/address", "X-Forwarded-For", "203.0.113.2", "Origin", StackSecurity.ORIGIN);
        assertThat(List.of(refused.status(), refused.header("Access-Control-Allow-Origin")))
                .isEqualTo(List.of(429, StackSecurity.ORIGIN));
    }

    @Test
    void aRefusalThatTheHandlerCaughtDoesNotAnswerForItsLaterException() {
        assertThat(NODE.get("/order?catches=false").status()).isEqualTo(429);
        Http.Reply caught = NODE.get("/order?catches=true");
        assertThat(List.of(caught.status(), caught.body())).isEqualTo(List.of(409, "no quote"));
    }

    @Test
    void aWebSocketHoldsItsSlotUntilItCloses() {
        Supplier<CompletableFuture<WebSocket>> connect = () -> HttpClient.newHttpClient()
                .newWebSocketBuilder()
                .buildAsync(URI.create("ws://127.0.0.1:" + NODE.port() + "/socket"), new WebSocket.Listener() {});
        WebSocket first = connect.get().join();
        assertThatThrownBy(connect.get()::join).hasCauseInstanceOf(WebSocketHandshakeException.class);
        first.abort();
        Waits.until("the slot is free", () -> NODE.left("socket", "global=").get(0) == 1);
    }

    @Test
    void aClientThatHangsUpLeavesTheLine() throws IOException {
        try (Decision held =
                NODE.limiter().attempt("patient").caller("global", "").acquire()) {
            assertThat(held.isAllowed()).isTrue();
            Socket client = NODE.open("/patient", "Accept: */*");
            Waits.sleep(Duration.ofMillis(200));
            client.close();
            Waits.until(
                    "it has given up",
                    () -> NODE.count("ratelimit.decisions", "rule", "patient", "outcome", "refused") == 1);
        }
        assertThat(NODE.left("patient", "global=")).containsExactly(1L);
    }

    @Test
    void springMvcDoesNotSilenceTheApplicationsWebFiltersUnasked() {
        NodeBuilder servlets =
                Node.withRules("r: {limit: 1/s}").bean("login", WebFilter.class, (exchange, chain) -> Mono.empty());
        assertThatThrownBy(servlets::web)
                .hasStackTraceContaining("[login] would never run")
                .hasStackTraceContaining("ratelimit-spring-boot-starter-core");
    }
}
