package dev.ratelimit.actuate;

import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.internal.changes.Changes;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

@ExtendWith(OutputCaptureExtension.class)
class EndpointTest {
    private static final String BASE = "/actuator/ratelimit";
    private static final String RULES = """
            api: {match: /api, key: "lower(header:User)", limit: 2/day, exempt: [10.0.0.0/8, 192.0.2.7]}
            login: {match: /login, key: ["header:User", ip], limit: 1/day, ban: 7d}
            """;

    private static NodeBuilder writable(StoreKind store) {
        return store.withRules(RULES)
                .set(
                        "management.endpoints.web.exposure.include=ratelimit",
                        "management.endpoint.ratelimit.access=unrestricted");
    }

    private static Http.Reply post(Node node, String rule, String json) {
        return node.send("POST", BASE + "/" + rule, json.replace('\'', '"'), "Content-Type", "application/json");
    }

    private static Http.Reply delete(Node node, String path) {
        return node.send("DELETE", BASE + path, "");
    }

    private static String limitOf(Node node, String user) {
        return node.get("/api", "User", user).header("X-RateLimit-Limit");
    }

    @Test
    void isUnexposedAndThenReadOnlyByDefault() {
        try (Node node = Node.withRules(RULES).web()) {
            assertThat(node.get(BASE).status()).isEqualTo(404);
        }
        try (Node node = Node.withRules(RULES)
                .set("management.endpoints.web.exposure.include=*")
                .web()) {
            assertThat(node.get(BASE).body()).contains("\"exempt\":[]", "\"exempt\":[\"10.0.0.0/8\",\"192.0.2.7\"]");
            assertThat(JsonPath.<String>read(node.get(BASE).body(), "$.rules.api.limit[0]"))
                    .isEqualTo("2/1d");
            assertThat(List.of(post(node, "api", "{'limit':'9/s'}"), delete(node, "/api/override")))
                    .allMatch(reply -> reply.status() == 404 || reply.status() == 405);
        }
    }

    @Test
    void eachFeatureShowsItsOwnSettings() {
        String rules = """
                plain: {limit: 5/s}
                leased: {limit: 500/s, lease: 1s}
                shared: {limit: 5/s, fair-by: user, priorities: {low: /reports}}
                everywhere: {limit: 50/s, scope: global}
                billed: {limit: 9/month, billed: true, ledger: books, store: memory, algorithm: fixed-window, key: user}
                """;
        NodeBuilder builder = Node.withRules(rules)
                .set("ratelimit.region.name=eu", "ratelimit.region.shares.eu=1", "ratelimit.region.shares.us=1");
        try (Node node = Operator.admittedTo(builder).web()) {
            assertThat(node.get(BASE + "/plain").body())
                    .contains("\"lease\":\"PT0S\"", "\"scope\":\"region\"")
                    .doesNotContain("fairBy", "billed");
            assertThat(node.get(BASE + "/leased").body()).contains("\"lease\":\"PT1S\"");
            assertThat(node.get(BASE + "/shared").body())
                    .contains("\"fairBy\":\"user\"", "\"weights\":{}", "{\"critical\":[],\"low\":[\"/reports\"]}");
            assertThat(node.get(BASE + "/everywhere").body()).contains("\"scope\":\"global\"");
            assertThat(node.get(BASE + "/billed").body()).contains("\"billed\":true", "\"ledger\":\"books\"");
        }
    }

    @ParameterizedTest
    @EnumSource
    void showsWhoIsLimitedAndLiftsIt(StoreKind store, CapturedOutput output) {
        try (Node node = writable(store).web()) {
            node.get("/api", "User", "alice");
            for (int i = 0; i < 3; i++) {
                assertThat(JsonPath.<Integer>read(
                                node.get(BASE + "/api?caller=header:User=ALICE").body(), "$.quotas[0].remaining"))
                        .isOne();
            }
            node.statuses(3, "/api", "User", "alice");
            String offender = JsonPath.read(node.get(BASE).body(), "$.mostRefused[0].caller");
            assertThat(delete(node, "/api/usage?caller=" + offender).status()).isEqualTo(200);
            assertThat(node.statuses(3, "/api", "User", "alice")).containsExactly(200, 200, 429);

            node.statuses(2, "/login", "User", "a&b");
            String caller = "?caller=header:User=a%26b%26ip=127.0.0.1";
            assertThat(node.get(BASE + "/login" + caller).body()).contains("\"banned\":true");
            assertThat(delete(node, "/login/ban" + caller).body()).contains("\"banned\":false", "\"remaining\":0");
            assertThat(output).contains("reset the usage", "lifted the ban").doesNotContainIgnoringCase("alice");
        }
    }

    @Test
    void overridesReachEveryNodeSurviveRestartsAndExpire() {
        TestClock clock = new TestClock();
        NodeBuilder builder = writable(StoreKind.REDIS).clock(clock);
        try (Node first = builder.web();
                Node second = builder.web()) {
            post(first, "api", "{'limit':'50/day'}");
            post(first, "api", "{'caller':'header:User=vip','limit':'70/day','expiresIn':'1h'}");
            Waits.until(
                    "the other node follows",
                    () -> limitOf(second, "vip").equals("70")
                            && limitOf(second, "other").equals("50"));
        }
        try (Node restarted = builder.web()) {
            assertThat(limitOf(restarted, "vip")).isEqualTo("70");
            clock.advance(Duration.ofHours(1));
            Waits.until(
                    "the caller's override ends",
                    () -> limitOf(restarted, "vip").equals("50"));
            assertThat(post(restarted, "api", "{'mode':'shadow'}").body()).contains("\"mode\":\"shadow\"");
            assertThat(limitOf(restarted, "other")).isEmpty();
            delete(restarted, "/api/override");
            assertThat(limitOf(restarted, "other")).isEqualTo("2");
        }
    }

    @Test
    void anOverrideThatNoLongerFitsItsRuleTakesNoOtherWithIt() {
        NodeBuilder builder = writable(StoreKind.REDIS);
        try (Node node = builder.web()) {
            post(node, "api", "{'caller':'header:User=vip','limit':'70/day burst 90'}");
            post(node, "api", "{'caller':'header:User=eve','limit':'0/day'}");
        }
        try (Node node =
                builder.set("ratelimit.rules.api.algorithm=fixed-window").web()) {
            assertThat(limitOf(node, "vip")).isEqualTo("2");
            assertThat(node.get("/api", "User", "eve").status()).isEqualTo(429);
            assertThat(node.warnings()).singleElement().asString().contains("no longer fits");
            delete(node, "/api/override?caller=header:User=vip");
            assertThat(node.warnings()).isEmpty();
        }
    }

    @Test
    void aMistypedFieldChangesNothingForAnyone() {
        try (Node node = writable(StoreKind.MEMORY).web()) {
            post(node, "api", "{'limit':'5/day'}");
            assertThat(List.of(
                            post(node, "api", "{'user':'a','limit':'unlimited'}"),
                            post(node, "api", "{'limit':'unlimited','expires_in':'1h'}"),
                            post(node, "api", "{'caller':null,'limit':'unlimited'}"),
                            delete(node, "/api/override?user=a")))
                    .extracting(reply -> reply.status() + " " + JsonPath.read(reply.body(), "$.error"))
                    .containsExactly(
                            "400 'user' is not a field.",
                            "400 'expires_in' is not a field.",
                            "400 'caller' has no value.",
                            "400 'user' is not a field.");
            assertThat(limitOf(node, "b")).isEqualTo("5");
        }
    }

    @Test
    void badInputGetsA400ThatNamesIt() {
        try (Node node = writable(StoreKind.MEMORY).web()) {
            Map<String, Http.Reply> replies = Map.of(
                    "no rule named 'typo'", node.get(BASE + "/typo"),
                    "'alice' is not SOURCE=VALUE", node.get(BASE + "/api?caller=alice"),
                    "'x' is not a digest", node.get(BASE + "/api?caller=digest=x"),
                    "limit: '100' is not a limit", post(node, "api", "{'limit':'100'}"),
                    "mode: 'off' is not a mode", post(node, "api", "{'mode':'off'}"),
                    "expiresIn: '15' is not a duration", post(node, "api", "{'limit':'1/s','expiresIn':'15'}"),
                    "nothing to override", post(node, "api", "{}"),
                    "caller: ", delete(node, "/api/usage"),
                    "'all' can't be deleted", delete(node, "/api/all"));
            replies.forEach((complaint, reply) -> {
                assertThat(reply.status()).as(complaint).isEqualTo(400);
                assertThat(reply.body()).contains(complaint);
            });
        }
    }

    @Test
    void anOrderForACallerWhomTheRuleNeverCountsIsRefusedWithItsKey() {
        try (Node node = writable(StoreKind.MEMORY).web()) {
            assertThat(List.of(
                            post(node, "api", "{'caller':'user=a','limit':'unlimited'}"),
                            post(node, "api", "{'caller':'ip=203.0.113.0/24','limit':'0/s'}"),
                            post(node, "api", "{'caller':'ip=nowhere','limit':'0/s'}"),
                            post(node, "login", "{'caller':'ip=203.0.113.7&header:User=a','limit':'0/s'}"),
                            node.get(BASE + "/login?caller=user=a"),
                            delete(node, "/api/usage?caller=user=a")))
                    .allSatisfy(reply -> assertThat(reply.status() + reply.body())
                            .startsWith("400")
                            .contains("counts by", "header:user"));
            assertThat(node.bean(Changes.class).replica().callers()).isZero();
            assertThat(delete(node, "/api/override").body()).contains("There was no such override");
        }
    }

    @Test
    void anOverrideSaysWhatItReplaces() {
        try (Node node = writable(StoreKind.MEMORY)
                .set("ratelimit.plan=header:Plan", "ratelimit.rules.api.plans.pro=100/h, 3 concurrent")
                .web()) {
            String reply = post(node, "api", "{'caller':'header:User=a','limit':'500/h'}")
                    .body();
            assertThat(JsonPath.<List<String>>read(reply, "$.replaces.plans.pro"))
                    .containsExactly("100/1h", "3 concurrent");
            assertThat(JsonPath.<String>read(reply, "$.notes[0]")).contains("no longer apply", "3 concurrent");
        }
    }

    @ParameterizedTest
    @EnumSource
    void aBlockSaysWhenItEnds(StoreKind store) {
        TestClock clock = new TestClock();
        try (Node node = writable(store).clock(clock).web()) {
            post(node, "api", "{'caller':'header:User=a','limit':'0/min','expiresIn':'1h'}");
            post(node, "api", "{'caller':'header:User=b','limit':'0/min'}");
            clock.advance(Duration.ofMinutes(10));
            assertThat(node.get("/api", "User", "a").header("Retry-After")).isEqualTo("3000");
            assertThat(node.get("/api", "User", "b").body())
                    .contains("no request is allowed")
                    .doesNotContain("never fit");
        }
    }

    @Test
    void aBanThatWasEarnedInShadowIsNotEnforced() {
        TestClock clock = new TestClock();
        try (Node node = writable(StoreKind.REDIS)
                .clock(clock)
                .set("ratelimit.rules.login.mode=shadow")
                .web()) {
            assertThat(node.statuses(3, "/login", "User", "a")).containsOnly(200);
            clock.advance(Duration.ofDays(1));
            post(node, "login", "{'mode':'enforce'}");
            assertThat(node.statuses(2, "/login", "User", "a")).containsExactly(200, 429);
        }
    }
}
