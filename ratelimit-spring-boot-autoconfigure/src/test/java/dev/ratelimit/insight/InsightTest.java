package dev.ratelimit.insight;

import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.ByteArrayInputStream;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.InflaterInputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

class InsightTest {

    private static final String AT = "/actuator/ratelimit";
    private static final String RULES = """
            api: {match: /api/**, key: "header:User | ip", limit: 5/min, algorithm: fixed-window, plans: {pro: 50/min}}
            secret: {match: /secret, key: "header:Key", limit: 2/day}
            open: {match: /open, key: "header:User", limit: unlimited}
            trial: {match: /trial, key: "header:User", limit: 1/day, mode: shadow}
            tokens: {key: "header:User", limit: 1000/day, algorithm: fixed-window}
            """;

    private final TestClock clock = new TestClock();

    static NodeBuilder exposing(NodeBuilder builder) {
        return builder.set(
                "management.endpoints.web.exposure.include=*",
                "management.endpoint.ratelimit.access=unrestricted",
                "management.endpoint.ratelimitcallers.access=unrestricted");
    }

    private NodeBuilder builder(StoreKind store) {
        return exposing(store.withRules(RULES))
                .clock(clock)
                .set(
                        "ratelimit.plan=header:Plan",
                        "ratelimit.insight.enabled=true",
                        "ratelimit.insight.reveal=ip, header:user");
    }

    static <T> T json(Http node, String path, String query) {
        Http.Reply reply = node.get(path);
        assertThat(reply.status()).as(reply.body()).isEqualTo(200);
        return JsonPath.read(reply.body(), query);
    }

    private static List<Object> callers(Node node, String path, String... fields) {
        return InsightTest.<List<Map<String, Object>>>json(node, AT + path, "$.callers").stream()
                .<Object>map(caller ->
                        Stream.of(fields).map(field -> "" + caller.get(field)).collect(Collectors.joining(" ")))
                .toList();
    }

    @ParameterizedTest
    @EnumSource
    void itTellsWhoIsHammeringWhoIsNearTheirQuotaAndWhyOneWasRefused(StoreKind store) {
        NodeBuilder builder = builder(store);
        try (Node node = builder.web();
                Node second = store == StoreKind.MEMORY ? null : builder.plain()) {
            Node other = second == null ? node : second;
            clock.advance(Duration.ofMinutes(2));
            node.statuses(4, "/api/x", "User", "ann");
            IntStream.range(0, 5)
                    .forEach(i -> other.limiter()
                            .attempt("api")
                            .caller("header:User", "ann")
                            .acquire());
            node.statuses(7, "/api/x", "User", "bob", "Plan", "pro");
            node.statuses(3, "/open", "User", "ann");
            node.statuses(3, "/trial", "User", "ann");
            other.limiter()
                    .attempt("tokens")
                    .caller("header:User", "ann")
                    .cost(950)
                    .acquire()
                    .settle(900);
            IntStream.range(0, 3)
                    .forEach(i -> node.limiter()
                            .attempt("tokens")
                            .caller("header:User", "bob")
                            .acquire());
            clock.advance(Duration.ofMinutes(1));

            Waits.until(
                    "the other node has shared",
                    () -> InsightTest.<Integer>json(node, AT + "/tokens/top", "$.units") == 903);
            assertThat(callers(node, "/api/top", "caller", "allowed", "refused", "error"))
                    .containsExactly("header:user=ann 5 4 0", "header:user=bob 7 0 0");
            assertThat(callers(node, "/api/top?by=refused", "caller")).containsExactly("header:user=ann");
            assertThat(callers(node, "/open/top", "allowed")).containsExactly("3");
            assertThat(callers(node, "/trial/top", "allowed", "refused")).containsExactly("1 2");
            assertThat(callers(node, "/tokens/top?by=units", "units")).containsExactly("900", "3");
            assertThat(callers(node, "/tokens/top?by=used", "caller", "used"))
                    .containsExactly("header:user=ann 0.95", "header:user=bob 0.003");
            assertThat(callers(node, "/api/preview?limit=6/min", "caller", "refused"))
                    .containsExactly("header:user=ann 3", "header:user=bob 1");
            assertThat(node.get(AT + "/api/preview?limit=6/min").body())
                    .contains("\"refusedShare\":0.25", "\"callersAffected\":2");
            assertThat(node.get(AT + "/api/preview").body())
                    .contains("\"suggestion\":\"20/min\"", "\"median\":7", "\"max\":9");
            assertThat(InsightTest.<String>json(
                            node, "/actuator/ratelimitcallers?caller=header:User=bob", "$.rules.api.plan"))
                    .isEqualTo("pro");

            clock.advance(Duration.ofHours(5));
            assertThat(callers(node, "/api/top", "caller")).isEmpty();
            assertThat(callers(node, "/api/top?window=24h", "allowed")).containsExactly("5", "7");
            assertThat(node.get("/actuator/ratelimitcallers?caller=header:User=ann&window=6h")
                            .body())
                    .contains(
                            "{\"minute\":\"2030-01-07T00:02:00Z\",\"rule\":\"api\",\"reason\":\"limit\",\"count\":4}",
                            "\"rule\":\"trial\",\"reason\":\"shadow\",\"count\":2}",
                            "\"remaining\":100");
            assertMistakesAreNamed(node);
        }
    }

    private static void assertMistakesAreNamed(Node node) {
        Map.of(
                        "/api/top?window=5", "window: '5'",
                        "/api/top?window=2d", "ratelimit.insight.keep",
                        "/api/top?by=size", "by: 'size'",
                        "/api/top?limit=1/s", "'limit' is not a field",
                        "/api/preview?limit=lots", "limit: 'lots'",
                        "/api/statements?caller=a", "'caller' is not a field",
                        "/nope/top", "no rule named",
                        "callers?caller=alice", "caller: 'alice'",
                        "callers?who=alice", "'who' is not a field")
                .forEach((path, cause) -> assertThat(node.get(AT + path))
                        .satisfies(reply -> assertThat(reply.status() + reply.body())
                                .startsWith("400")
                                .contains(cause)));
        assertThat(Stream.of("limit=5/s", "limit=3%20concurrent", "limit=5/min&window=2h")
                        .map(query -> node.get(AT + "/api/preview?" + query).body()))
                .allSatisfy(body -> assertThat(body).contains("\"refusedShare\":null", "summaries"));
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void aSourceThatIsNotRevealedIsNowhereAndItsDigestCanBePasted(CapturedOutput log) {
        try (RedisProcess redis = new RedisProcess().start();
                Node node = builder(StoreKind.REDIS).redis(redis.url()).web()) {
            node.statuses(3, "/secret", "Key", "hunter2");
            String caller = json(node, AT + "/secret/top", "$.callers[0].caller");
            assertThat(caller).startsWith("digest=");
            assertThat(InsightTest.<Integer>json(
                            node, "/actuator/ratelimitcallers?caller=" + caller, "$.refusals[0].count"))
                    .isOne();
            AccessListTest.post(
                    node, AT + "/secret", "{'caller': 'header:Key=hunter2', 'limit': '9/day', 'reason': 'a trial'}");
            AccessListTest.post(
                    node, AT + "/api", "{'caller': 'header:User=ann', 'limit': '9/min', 'expiresAt': '2030-01-08'}");
            AccessListTest.post(
                    node, "/actuator/ratelimitcallers", "{'caller': 'header:Key=hunter2', 'action': 'block'}");
            assertThat(node.get(AT).body()
                            + node.get("/actuator/ratelimitcallers").body())
                    .contains(
                            "\"caller\":\"header:user=ann\",\"expiresIn\":\"PT24H\"",
                            "\"reason\":\"a trial\"",
                            "\"action\":\"block\"")
                    .doesNotContain("hunter2");
            assertThat(log)
                    .contains("caller 'header:user=ann'", "because 'a trial'")
                    .doesNotContain("hunter2");
            assertThat(redis.cli().keys("*}[mh][0-9][0-9]*")).hasSize(2).allSatisfy(key -> {
                byte[] stored = redis.cli().list("HVALS", key).get(0).toString().getBytes(StandardCharsets.ISO_8859_1);
                assertThat(new InflaterInputStream(new ByteArrayInputStream(stored)))
                        .asString(StandardCharsets.ISO_8859_1)
                        .contains(caller.substring("digest=".length()))
                        .doesNotContain("hunter2");
            });
            assertThat(redis.cli().run("HGETALL", redis.cli().keys("*changes").get(0)))
                    .contains("a+trial")
                    .doesNotContain("hunter2");
        }
    }

    @Test
    void inAnOutageItShowsThisNodesOwnAndSharesThatAfterwards() {
        try (RedisProcess redis = new RedisProcess().start();
                Node node = builder(StoreKind.REDIS).redis(redis.url()).web()) {
            redis.kill();
            Waits.until("it is degraded", node::isDegraded);
            assertThat(node.statuses(6, "/api/x", "User", "ann")).containsExactly(200, 200, 200, 200, 200, 429);
            assertThat(node.get(AT + "/api/top").body())
                    .contains("\"scope\":\"this-node\"", "only what this node has seen", "\"allowed\":5");
            assertThat(node.get("/actuator/ratelimitcallers?caller=header:User=ann")
                            .body())
                    .contains("\"count\":1", "some quotas are missing");
            redis.start();
            Waits.until("it is back", () -> node.get(AT + "/api/top").body().contains("all-nodes"));
            assertThat(callers(node, "/api/top", "allowed", "refused")).containsExactly("5 1");
        }
    }

    @Test
    void whileItIsOffNothingIsWatchedAndTheEndpointSaysSo() {
        try (Node node =
                builder(StoreKind.MEMORY).set("ratelimit.insight.enabled=false").web()) {
            node.get("/open", "User", "ann");
            assertThat(node.count("ratelimit.decisions", "rule", "open")).isZero();
            assertThat(node.get(AT + "/api/top").body()).contains("ratelimit.insight.enabled=true");
            assertThat(AccessListTest.post(node, AT + "/api", "{'caller': 'header:User=ann', 'limit': '9/min'}")
                            .body())
                    .contains("\"caller\":\"digest=");
        }
    }
}
