package dev.ratelimit.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimited;
import dev.ratelimit.internal.http.FormFields;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.WebSocket;
import java.net.http.WebSocketHandshakeException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletionException;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.config.annotation.CorsRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;
import org.springframework.web.socket.TextMessage;
import org.springframework.web.socket.WebSocketSession;
import org.springframework.web.socket.config.annotation.EnableWebSocket;
import org.springframework.web.socket.config.annotation.ServletWebSocketHandlerRegistry;
import org.springframework.web.socket.config.annotation.WebSocketConfigurer;
import org.springframework.web.socket.config.annotation.WebSocketHandlerRegistry;
import org.springframework.web.socket.handler.TextWebSocketHandler;
import org.springframework.web.socket.server.jetty.JettyRequestUpgradeStrategy;
import org.springframework.web.socket.server.standard.StandardWebSocketUpgradeStrategy;
import org.springframework.web.socket.server.support.DefaultHandshakeHandler;

/** What depends on the servlet container, on both. */
@ParameterizedClass
@EnumSource(
        value = Server.class,
        names = {"TOMCAT", "JETTY"})
class ContainerTest {
    private static final String RULES = """
            all: {match: /**, except: [/own/**, /socket], key: global, limit: 0/day}
            named: {match: /actuator/health/readiness, key: global, limit: 0/day}
            user: {match: /own/form/**, key: "param:user", limit: 2/day}
            annotated: {key: "param:user", limit: 1/day}
            method: {match: /own/method, key: [ip, method], limit: 1/day}
            route: {match: /own/route, key: route, limit: 1/day}
            quick: {match: /own/quick, limit: [10/100ms, 3/1500ms]}
            sockets: {match: /socket, key: "param:user", limit: 2 concurrent}
            """;
    private static final String FORM = "application/x-www-form-urlencoded";
    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static Node node;

    private final String user = UUID.randomUUID().toString();

    ContainerTest(Server server) {}

    @RestController
    @EnableWebSocket
    static class Application implements WebMvcConfigurer, WebSocketConfigurer {
        private final Server server;

        Application(Server server) {
            this.server = server;
        }

        @PostMapping("/own/form/raw")
        public String raw(HttpServletRequest request) throws IOException {
            return new String(request.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        }

        @PostMapping("/own/form/fields")
        public String fields(@RequestParam List<String> a) {
            return a.toString();
        }

        @PostMapping("/own/annotated")
        @RateLimited("annotated")
        public String annotated(HttpServletRequest request) throws IOException {
            return request.getReader().readLine();
        }

        @Bean
        FilterRegistrationBean<Filter> caching() {
            FilterRegistrationBean<Filter> early = new FilterRegistrationBean<>((request, response, chain) -> {
                Stream.of("Cache-Control", "CDN-Cache-Control", "Expires")
                        .forEach(name -> ((HttpServletResponse) response).setHeader(name, "max-age=600"));
                Stream.of("a", "b").forEach(value -> ((HttpServletResponse) response).addHeader("Trace", value));
                chain.doFilter(request, response);
            });
            early.setOrder(-1000);
            return early;
        }

        @Override
        public void addCorsMappings(CorsRegistry registry) {
            registry.addMapping("/**").exposedHeaders("X-Own");
        }

        @Override
        public void registerWebSocketHandlers(WebSocketHandlerRegistry registry) {
            // Ahead of the handler that takes any path.
            ((ServletWebSocketHandlerRegistry) registry).setOrder(-1);
            registry.addHandler(
                            new TextWebSocketHandler() {
                                @Override
                                protected void handleTextMessage(WebSocketSession session, TextMessage message)
                                        throws IOException {
                                    session.close();
                                }
                            },
                            "/socket")
                    .setHandshakeHandler(new DefaultHandshakeHandler(
                            server == Server.JETTY
                                    ? new JettyRequestUpgradeStrategy()
                                    : new StandardWebSocketUpgradeStrategy()));
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(Server server) {
        node = StoreKind.REDIS
                .withRules(RULES)
                .on(server)
                .bean("server", Server.class, server)
                .with(Application.class)
                .clock(new TestClock())
                .set(
                        "ratelimit.headers=x-ratelimit,draft-10",
                        "management.endpoints.web.exposure.include=*",
                        "management.endpoint.health.probes.enabled=true",
                        "management.endpoint.health.probes.add-additional-paths=true")
                .web();
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        node.close();
    }

    private static Http.Reply post(String path, String form) {
        return node.send("POST", path, form, "Content-Type", FORM);
    }

    @Test
    void probesSkipACatchAllRuleButNotOneThatNamesThem() {
        assertThat(Stream.of(
                                "/actuator/health",
                                "/actuator/health/liveness",
                                "/livez",
                                "/actuator/ratelimit",
                                "/actuator/ratelimit/all")
                        .map(node::get))
                .extracting(Http.Reply::status)
                .containsOnly(200);
        assertThat(Stream.of("/actuator/health/readiness", "/actuator/metrics", "/other")
                        .map(node::get))
                .extracting(Http.Reply::status)
                .containsOnly(429);
        assertThat(node.rawStatus("GET /actuator/health/../../other")).isIn(400, 429);
        assertThat(node.get("/actuator/ratelimit/no/such/operation").status())
                .as("another handler's")
                .isEqualTo(429);
    }

    @Test
    void aRefusalIsNotCachedAndDoublesNoHeader() {
        Http.Reply refused = node.get("/other");
        assertThat(Stream.of("Cache-Control", "CDN-Cache-Control", "Expires", "Trace")
                        .map(refused::header))
                .containsExactly("no-store", "", "", "a|b");
        assertThat(refused.headers().allValues("Date")).hasSize(1);
    }

    @Test
    void madeUpMethodsAreOneCaller() {
        for (String path : List.of("/own/method", "/own/route")) {
            node.rawStatus("AAA " + path);
            assertThat(List.of(node.rawStatus("AAB " + path), node.rawStatus("GET " + path)))
                    .containsExactly(429, 200);
        }
    }

    @Test
    void aMalformedParameterDoesNotDropTheKey() {
        node.raw("GET /own/form/a?user=" + user + "&x=%zz");
        post("/own/form/raw", "x=%zz&user=" + user);
        assertThat(node.left("user", "param:user=" + user)).containsExactly(0L);
    }

    @Test
    void readingTheKeyLeavesTheBodyAsItWasSent() {
        String form = "a=%7e+b&user=" + user + "&a=%C3%A9";
        assertThat(post("/own/form/raw", form).body()).isEqualTo(form);
        assertThat(post("/own/form/fields?a=q", form).body()).isEqualTo("[q, ~ b, é]");
        assertThat(post("/own/form/raw", form).status()).isEqualTo(429);
        assertThat(post("/own/annotated", form).body()).isEqualTo(form);
        assertThat(List.of(
                        post("/own/annotated", form).status(),
                        post("/own/annotated", form + "&user=b").status(),
                        post("/own/annotated", "user=other" + user).status()))
                .containsExactly(429, 429, 200);
    }

    @Test
    void aChunkedFormOverTheBoundKeepsItsBytesAndGivesNoFields() throws Exception {
        byte[] form = ("a=" + "x".repeat(FormFields.MAX_FORM_BYTES) + "&user=" + user).getBytes(StandardCharsets.UTF_8);
        List<HttpResponse<byte[]>> replies = new ArrayList<>();
        for (String path : List.of("/own/form/raw", "/own/form/fields")) {
            replies.add(CLIENT.send(
                    HttpRequest.newBuilder(URI.create(node.url(path)))
                            .header("Content-Type", FORM)
                            .POST(HttpRequest.BodyPublishers.ofInputStream(() -> new ByteArrayInputStream(form)))
                            .build(),
                    HttpResponse.BodyHandlers.ofByteArray()));
        }
        assertThat(replies.get(0).body()).isEqualTo(form);
        assertThat(replies.get(1).statusCode()).isEqualTo(413);
    }

    @Test
    void scriptsCanReadTheQuotaBesideTheApplicationsOwnHeaders() {
        assertThat(Stream.generate(() -> node.get("/own/form/a?user=" + user, "Origin", "https://app.example"))
                        .limit(3)
                        .toList())
                .allSatisfy(reply -> assertThat(reply.header("Access-Control-Expose-Headers"))
                        .contains("X-Own")
                        .containsOnlyOnce("X-RateLimit-Remaining"))
                .extracting(Http.Reply::status)
                .containsExactly(200, 200, 429);
    }

    @Test
    void aPeriodOfNoWholeSecondsIsAdvertisedAtItsRate() {
        assertThat(node.get("/own/quick").header("RateLimit-Policy"))
                .isEqualTo("\"quick-100ms\";q=100;w=1, \"quick-1500ms\";q=4;w=2");
    }

    private Optional<WebSocket> connect() {
        try {
            return Optional.of(CLIENT.newWebSocketBuilder()
                    .buildAsync(
                            URI.create("ws://127.0.0.1:" + node.port() + "/socket?user=" + user),
                            new WebSocket.Listener() {})
                    .join());
        } catch (CompletionException e) {
            assertThat(((WebSocketHandshakeException) e.getCause())
                            .getResponse()
                            .statusCode())
                    .isEqualTo(429);
            return Optional.empty();
        }
    }

    @Test
    void aWebSocketHoldsItsSlotUntilEitherSideClosesIt() {
        Deque<WebSocket> open = Stream.generate(this::connect)
                .limit(5)
                .flatMap(Optional::stream)
                .collect(Collectors.toCollection(ArrayDeque::new));
        assertThat(open).hasSize(2);
        List<Consumer<WebSocket>> endings = List.of(
                socket -> socket.sendClose(WebSocket.NORMAL_CLOSURE, ""),
                WebSocket::abort,
                socket -> socket.sendText("close me", true));
        for (Consumer<WebSocket> ending : endings) {
            ending.accept(open.removeFirst());
            // The clock stands still, so no slot lapses.
            Waits.until("its slot is free", () -> connect().map(open::add).isPresent());
            assertThat(connect()).isEmpty();
        }
        open.forEach(WebSocket::abort);
    }
}
