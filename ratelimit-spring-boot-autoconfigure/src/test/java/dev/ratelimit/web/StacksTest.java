package dev.ratelimit.web;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import reactor.core.publisher.Sinks;

/** What depends on the web stack beyond matching: logins, the annotation, streams, forms, proxies and the actuator. */
@ParameterizedClass
@EnumSource(
        value = Server.class,
        names = {"TOMCAT", "NETTY"})
class StacksTest {
    static final String RULES = """
            everything: {match: /**, key: "header:K", limit: 10/day, missing-key: skip}
            annotated: {key: "header:K", limit: 2/day}
            work: {key: "header:K", limit: 3/day}
            tokens: {key: "header:K", limit: 100/day}
            slots: {match: /slots/filtered, key: "header:K", limit: 1 concurrent}
            patient: {match: /patient, key: "header:K", limit: 1/200ms, max-wait: 30s}
            user: {match: /user, key: user, limit: 1/day, exempt: [role:ADMIN, "authority:ROLE_OPS"]}
            org: {match: /org, key: "claim:org", limit: 1/day, plans: {pro: 2/day}}
            address: {match: /address, key: ip, limit: 1/day}
            guesses: {match: /guess, key: "header:K", limit: 2/h, count: failures}
            logins: {match: POST /login, key: "lower(param:username)", limit: 2/h, count: failures, reset-on-success: true}
            form: {match: /form, key: "param:user", limit: 1/day}
            orders: {match: /orders/**, key: [route, "path:id"], limit: 1/day}
            """;
    private static final TestClock CLOCK = new TestClock();
    private static final String FORM = "application/x-www-form-urlencoded";
    private static Node node;

    private final String key = UUID.randomUUID().toString();

    StacksTest(Server server) {}

    static NodeBuilder application(NodeBuilder builder, Server server) {
        return builder.on(server)
                .secured()
                .with(
                        server == Server.NETTY ? StackSecurity.OnWebFlux.class : StackSecurity.OnServlets.class,
                        StackEndpoints.class,
                        StackEndpoints.Work.class,
                        StackEndpoints.CatchAll.class,
                        StackEndpoints.Naming.class)
                .set(
                        "ratelimit.plan=claim:plan",
                        "ratelimit.trusted-proxies=127.0.0.1",
                        "server.forward-headers-strategy=framework",
                        "management.endpoints.web.exposure.include=health,ratelimit",
                        "management.endpoint.ratelimit.access=unrestricted");
    }

    @BeforeParameterizedClassInvocation
    static void start(Server server) {
        node = application(StoreKind.REDIS.withRules(RULES).clock(CLOCK), server)
                .web();
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        node.close();
    }

    private long left(String rule) {
        return node.left(rule, "header:k=" + key).get(0);
    }

    private static List<Integer> as(String path, String... users) {
        return Stream.of(users)
                .map(user -> node.get(path, "Authorization", Http.basic(user, "right"))
                        .status())
                .toList();
    }

    @ParameterizedTest
    @ValueSource(strings = {"plain", "future", "mono", "flux"})
    void anAnnotationRefusesAheadOfACatchAllHandlerAndCostsNothing(String type) {
        assertThat(node.get("/annotated/" + type, "K", key).remaining()).isEqualTo("1");
        assertThat(node.get("/annotated/" + type, "K", key).status()).isEqualTo(200);
        Http.Reply refused = node.get("/annotated/" + type, "K", key);

        assertThat(List.of(
                        refused.status(),
                        refused.header("Retry-After"),
                        refused.header("Cache-Control"),
                        refused.header("Content-Type")))
                .isEqualTo(List.of(429, "43200", "no-store", "application/problem+json"));
        assertThat(refused.body()).endsWith("\"violated-policies\":[\"annotated\"]}");
        assertThat(left("everything")).isEqualTo(8);
        assertThat(node.get("/annotated/" + type, "K", "other" + key).status()).isEqualTo(200);
    }

    @ParameterizedTest
    @ValueSource(strings = {"plain", "mono"})
    void aHandlerThatNamesTheExceptionWins(String type) {
        Http.Reply reply = node.get("/naming/" + type);
        assertThat(List.of(reply.status(), reply.body(), reply.remaining())).isEqualTo(List.of(418, "NEVER_FITS", "0"));
    }

    @Test
    void aPlainHandlerIsKeyedByItsLoginAndItsBody() {
        assertThat(Stream.of("a x", "a y", "b x", "a x")
                        .map(call -> node.send(
                                        "POST",
                                        "/by-body",
                                        call.substring(2),
                                        "Authorization",
                                        Http.basic(call.substring(0, 1), "right"),
                                        "Content-Type",
                                        "text/plain")
                                .status()))
                .containsExactly(200, 200, 200, 429);
    }

    @ParameterizedTest
    @ValueSource(strings = {"plain", "mono"})
    void eachFurtherCallPaysAgainAsTheSameCaller(String type) {
        assertThat(node.get("/loop/" + type + "?times=2", "K", key).status()).isEqualTo(200);
        assertThat(left("work")).isEqualTo(1);
        assertThat(node.get("/loop/" + type + "?times=500", "K", key).status()).isEqualTo(429);
        assertThat(List.of(left("work"), left("everything"))).containsExactly(0L, 8L);
    }

    @Test
    void aFallbackAnswersInPlaceOfARefusal() {
        assertThat(Stream.generate(() -> node.get("/cached", "K", key).body()).limit(3))
                .containsExactly("fresh", "fresh", "cached LIMIT");
    }

    @ParameterizedTest
    @ValueSource(strings = {"flux", "entity"})
    void aStreamSettlesByItsLastElement(String type) {
        Http.Reply reply = node.get("/metered/" + type, "K", key);
        assertThat(List.of(reply.remaining(), reply.header("Own")))
                .containsExactly("9", type.equals("entity") ? "kept" : "");
        Waits.until("it is settled", () -> left("tokens") == 80);
    }

    @ParameterizedTest
    @CsvSource({"filtered,complete", "filtered,hang up", "annotated,complete", "annotated,error", "annotated,hang up"})
    void aStreamHoldsItsSlotUntilItEnds(String entrance, String ending) throws IOException, InterruptedException {
        Sinks.Many<String> stream;
        try (Socket client = node.open("/slots/" + entrance, "K: " + key)) {
            stream = requireNonNull(StackEndpoints.STREAMS.poll(20, TimeUnit.SECONDS));
            stream.tryEmitNext("first");
            assertThat(client.getInputStream().readNBytes(12)).asString().endsWith("200");
            assertThat(node.get("/slots/" + entrance, "K", key).status()).isEqualTo(429);
            if (!ending.equals("hang up")) {
                Sinks.EmitResult ended = ending.equals("error")
                        ? stream.tryEmitError(new IllegalStateException("on purpose"))
                        : stream.tryEmitComplete();
                assertThat(ended).isEqualTo(Sinks.EmitResult.OK);
                Waits.until("the slot is free", () -> left("slots") == 1);
            }
        }
        Waits.until("the slot is free", () -> {
            // A servlet container notices a hang-up only when it writes.
            stream.tryEmitNext("more");
            return left("slots") == 1;
        });
    }

    @Test
    void aRequestWaitsForItsTurn() {
        node.get("/patient", "K", key);
        CompletableFuture<Http.Reply> waiting = CompletableFuture.supplyAsync(() -> node.get("/patient", "K", key));
        Waits.sleep(Duration.ofMillis(300));
        assertThat(waiting).isNotDone();
        CLOCK.advanceMillis(200);
        assertThat(waiting.join().status()).isEqualTo(200);
    }

    @Test
    void loginsGiveKeysPlansAndExemptions() {
        assertThat(as("/user", "a", "b", "a")).containsExactly(200, 200, 429);
        assertThat(as("/user", "a.x.x.ADMIN", "a.x.x.OPS", "a.x.x.USER")).containsExactly(200, 200, 429);
        assertThat(as("/org", "a.acme.free", "b.acme.free", "c.other.pro", "c.other.pro", "c.other.pro"))
                .containsExactly(200, 429, 200, 200, 429);
    }

    @Test
    void wrongBasicPasswordsAreCountedAlsoInAPreflight() {
        assertThat(node.statuses(3, "/guess", "K", key, "Authorization", Http.basic("a", "wrong")))
                .containsExactly(401, 401, 429);
        String[] preflight = {
            "K", key, "Origin", StackSecurity.ORIGIN, "Access-Control-Request-Method", "GET", "Accept", "*/*"
        };
        assertThat(node.send("OPTIONS", "/guess", "", preflight).status()).isEqualTo(200);
        preflight[6] = "Authorization";
        assertThat(node.send("OPTIONS", "/guess", "", preflight).status()).isEqualTo(429);
    }

    @Test
    void wrongFormPasswordsAreCountedAndARightOneClearsThem() {
        List<Integer> statuses = new ArrayList<>();
        for (String password : List.of("wrong", "right", "wrong", "wrong", "right")) {
            statuses.add(node.send("POST", "/login", "username=" + key + "&password=" + password, "Content-Type", FORM)
                    .status());
            if (statuses.size() == 2) {
                Waits.until(
                        "the count is cleared",
                        () -> node.left("logins", "param:username=" + key).get(0) == 2);
            }
        }
        assertThat(statuses).containsExactly(302, 302, 302, 302, 429);
    }

    @Test
    void readingAFormsKeyLeavesTheHandlerItsFields() {
        String form = "z=%7e+&user=" + key;
        assertThat(node.send("POST", "/form", form, "Content-Type", FORM).status())
                .isEqualTo(200);
        assertThat(node.send("POST", "/form", form, "Content-Type", FORM).status())
                .isEqualTo(429);
        assertThat(node.send("POST", "/form", form + "2", "Content-Type", FORM).body())
                .isEqualTo(key + "2");
    }

    @Test
    void theHandlersPatternAndVariablesAreKeysBeforeDispatch() {
        assertThat(Stream.of("1", "2", "1")
                        .map(id -> node.get("/orders/" + id, "Origin", StackSecurity.ORIGIN)
                                .status()))
                .containsExactly(200, 200, 429);
    }

    @Test
    void theClientIsTheLastHopThatIsNoProxy() {
        assertThat(Stream.of("1.1.1.1, 203.0.113.1", "2.2.2.2, 203.0.113.1", "203.0.113.2")
                        .map(hops ->
                                node.get("/address", "X-Forwarded-For", hops).status()))
                .containsExactly(200, 429, 200);
    }

    @Test
    void scriptsCanReadTheQuotaOfAnAnswerAndOfARefusal() {
        List<Http.Reply> replies = Stream.of(StackSecurity.ORIGIN, StackSecurity.ORIGIN, "https://other.example")
                .map(origin -> node.get("/address", "Origin", origin, "X-Forwarded-For", "198.51.100.1"))
                .toList();

        assertThat(replies).extracting(Http.Reply::status).containsExactly(200, 429, 429);
        assertThat(replies)
                .extracting(reply -> reply.header("Access-Control-Allow-Origin"))
                .containsExactly(StackSecurity.ORIGIN, StackSecurity.ORIGIN, "");
        assertThat(replies.subList(0, 2))
                .allSatisfy(reply -> assertThat(reply.header("Access-Control-Expose-Headers"))
                        .containsOnlyOnce("Retry-After")
                        .contains("Own"));
    }

    @Test
    void healthAndTheEndpointAnswerASpentCaller() {
        assertThat(node.statuses(11, "/any", "K", key)).endsWith(200, 429);
        assertThat(node.get("/actuator/health", "K", key).body()).contains("\"store\":\"redis\"");
        assertThat(node.send("DELETE", "/actuator/ratelimit/everything/usage?caller=header:K=" + key, "", "K", key)
                        .body())
                .contains("\"remaining\":10");
        assertThat(node.send(
                                "POST",
                                "/actuator/ratelimit/everything",
                                "{\"user\":\"a\"}",
                                "Content-Type",
                                "application/json")
                        .status())
                .isEqualTo(400);
        assertThat(node.get("/any", "K", key).status()).isEqualTo(200);
    }
}
