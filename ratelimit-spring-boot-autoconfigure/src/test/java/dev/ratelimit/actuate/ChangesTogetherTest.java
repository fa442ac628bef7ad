package dev.ratelimit.actuate;

import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.Attempt;
import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.internal.actuate.CallersEndpoint;
import dev.ratelimit.internal.changes.Changes;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.boot.actuate.endpoint.SecurityContext;

/** A change keeps its meaning beside other rules, later changes and outages, or the operator is told. */
class ChangesTogetherTest {
    private static final String API = Operator.RULES + "rules/api";

    private static Node start(String rules) {
        return Operator.admittedTo(StoreKind.MEMORY.withRules(rules))
                .set("ratelimit.store=memory")
                .web();
    }

    private static long served(int times, Attempt attempt) {
        return IntStream.range(0, times)
                .filter(i -> attempt.acquire().isAllowed())
                .count();
    }

    private static Attempt asUser(Node node, String user) {
        return node.limiter().attempt("api").caller("user", user);
    }

    @Test
    void aCustomersBlockHoldsUnderRulesThatAreNotBilled() {
        try (Node node = start("""
                tokens: {match: /tokens, billed: true, key: 'header:Org', algorithm: fixed-window, limit: 100/month}
                api: {match: /api, key: ip, limit: 100/day}
                """)) {
            Operator operator = new Operator(node, List.of());
            operator.order("block", "key=acme");

            assertThat(node.get("/api", "Org", "acme").status()).isEqualTo(429);
            assertThat(node.get("/api", "Org", "other").status()).isNotEqualTo(429);
            assertThat(node.get(Operator.CALLERS + "?caller=header:Org=acme").body())
                    .contains("\"action\":\"block\"");
            assertThat(operator.override("api", "{'caller': 'key=acme', 'limit': '9/day'}")
                            .body())
                    .contains("only where your code gives this key");
        }
    }

    @Test
    void anOverrideThatANewKeyLeavesWithoutEffectIsReportedAndCanBeDeleted() {
        try (Node node = start("api: {key: user, limit: 1/day}")) {
            Operator operator = new Operator(node, List.of());
            operator.override("api", "{'caller': 'user=Vip', 'limit': '5/day'}");
            operator.override("api", "{'caller': 'user=small', 'limit': '3/day'}");
            String complaint = "It was set when the key was [user]";

            assertThat(operator.send("POST", API, "{'settings': {'key': 'lower(user)'}, 'dryRun': true}")
                            .body())
                    .contains(complaint);
            operator.send("POST", API, "{'settings': {'key': 'lower(user)'}}");
            assertThat(node.get(Operator.RULES).body()).contains(complaint);

            operator.send("DELETE", Operator.RULES + "/api/override?caller=user=Vip", "");
            assertThat(node.get(Operator.RULES).body()).doesNotContain(complaint);
            assertThat(served(9, asUser(node, "Small"))).isEqualTo(3);
            operator.send("DELETE", API, "");
            assertThat(served(9, asUser(node, "Vip"))).isOne();
        }
    }

    @Test
    void overridesOfARuleThatIsGoneAreReportedAndCanBeListedAndRemoved() {
        try (Node node = start("api: {key: user, limit: 1/day}")) {
            RateLimitAdmin admin = node.bean(RateLimitAdmin.class);
            Changes changes = node.bean(Changes.class);
            admin.changeRule("old", Map.of("key", "user", "limit", "9/day"), null, "");
            admin.override("old", "user=ann", "500/day", null, "a contract");
            assertThat(changes.problem()).isNull();

            admin.restoreRule("old", 0, "");
            assertThat(changes.problem()).contains("no rule 'old'");
            assertThat(node.get(Operator.RULES + "/old").body()).contains("a contract", "500/1d");

            Operator operator = new Operator(node, List.of());
            operator.send("DELETE", Operator.RULES + "/old/override", "");
            assertThat(node.get(Operator.RULES + "/old").body())
                    .as("other nodes may have the rule")
                    .contains("500/1d");
            operator.send("DELETE", Operator.RULES + "/old/override?caller=*", "");
            assertThat(changes.problem()).isNull();
        }
    }

    @Test
    void aPlanThatADeployMakesWrongLeavesTheOtherPlansInForce() {
        NodeBuilder builder =
                StoreKind.REDIS.withRules("api: {key: user, plan: 'claim:plan', limit: 1/day, plans: {pro: 2/day}}");
        try (Node node = builder.plain()) {
            RateLimitAdmin admin = node.bean(RateLimitAdmin.class);
            admin.changeRule("api", Map.of("plans.team", "7/day"), null, "");
            admin.changeRule("api", Map.of("plans.trial", "9/day burst 3"), null, "");
            admin.changeRule("api", Map.of("plans.gold", "8/day", "limit", "4/day"), null, "");
        }
        try (Node node =
                builder.set("ratelimit.rules.api.algorithm=sliding-log").plain()) {
            assertThat(Stream.of("team", "trial", "gold")
                            .map(plan -> served(9, asUser(node, plan).plan(plan))))
                    .containsExactly(7L, 4L, 8L);
            assertThat(node.bean(Changes.class).problem()).contains("runs it without [plans.trial]");
        }
    }

    @Test
    void aChangeIsFinishedThoughItsRequestIsInterruptedAsWebFluxDoesAtAHangUp() {
        try (Node node = Operator.admittedTo(StoreKind.REDIS.withRules("api: {key: user, limit: 9/day}"))
                .web()) {
            CallersEndpoint endpoint = node.bean(CallersEndpoint.class);
            int status;
            Thread.currentThread().interrupt();
            try {
                status = endpoint.blockOrExempt(SecurityContext.NONE, "user=ann", null, "block", null, null, null)
                        .getStatus();
            } finally {
                Thread.interrupted();
            }

            assertThat(status).isEqualTo(200);
            assertThat(served(1, asUser(node, "ann"))).isZero();
        }
    }

    @Test
    void aBlockFromBeforeARuleIgnoredCaseCanBeLiftedOrForgotten() {
        try (Node node = start("api: {key: user, limit: 9/day}")) {
            RateLimitAdmin admin = node.bean(RateLimitAdmin.class);
            admin.block(List.of("user=Mixed", "user=Gone"), null, "");
            admin.changeRule("low", Map.of("key", "lower(user)", "limit", "9/day"), null, "");
            assertThat(served(1, asUser(node, "Mixed"))).isZero();
            assertThat(node.get(Operator.RULES + "/api?caller=user=Mixed").body())
                    .contains("\"allowed\":false", "has blocked them");

            new Operator(node, List.of()).lift("user=Mixed");
            admin.forget("user=Gone");

            assertThat(served(1, asUser(node, "Mixed"))).isOne();
            assertThat(served(1, asUser(node, "Gone"))).isOne();
        }
    }

    @Test
    void aWordInAPathIsReportedAndDoesNotStopAnErasure() {
        try (Node node = start("api: {key: user, limit: 9/day}")) {
            Operator operator = new Operator(node, List.of());
            operator.send("POST", API, "{'settings': {'match': '/shop/**'}}");
            operator.send("POST", API, "{'settings': {'limit': '5/day'}}");

            assertThat(operator.order("forget", "user=shop").body()).contains("has their name as a word, and stays");
            assertThat(JsonPath.<List<Integer>>read(node.get(API).body(), "$.history[*].version"))
                    .containsExactly(2, 1);
        }
    }

    @Test
    void whatAnAnswerShowsMeansTheSameWhenItIsGivenBack() {
        String yaml;
        try (Node node = start("api: {key: user, limit: 1/day}")) {
            String answer = new Operator(node, List.of())
                    .send(
                            "POST",
                            API,
                            "{'settings': {'plan': 'user', 'plans.pro-x': '2/day', 'plans.prox': '3/day',"
                                    + " 'when': ['user=pro-x | user=prox | user=a,b']}}")
                    .body();
            assertThat(JsonPath.<List<String>>read(answer, "$.settings.when")).hasSize(1);
            yaml = JsonPath.read(answer, "$.yaml");
        }
        try (Node node =
                start(yaml.substring(yaml.indexOf("    api:")).stripTrailing().stripIndent())) {
            assertThat(served(9, asUser(node, "pro-x").plan("pro-x"))).isEqualTo(2);
            assertThat(served(9, asUser(node, "prox").plan("prox"))).isEqualTo(3);
        }
    }

    @Test
    void theNextOutageDoesNotBringBackWhatAnOperatorHasClearedOnAnotherNode() throws IOException {
        try (RedisProcess redis = new RedisProcess().start()) {
            NodeBuilder builder = Node.withRules("""
                            api: {key: [user, ip], limit: 2/day, ban: 1h}
                            plain: {key: user, limit: 2/day}
                            """).redis(redis.url()).set("ratelimit.instances=1");
            try (Node node = builder.plain();
                    Node other = builder.plain()) {
                RateLimitAdmin admin = other.bean(RateLimitAdmin.class);
                assertThat(served(2, node.limiter().attempt("plain").caller("user", "forgotten")))
                        .isEqualTo(2);
                redis.kill();
                assertThat(served(3, atHome(node, "unlocked"))).isEqualTo(2);
                assertThat(served(3, atHome(node, "banned"))).isEqualTo(2);
                redis.start();

                Waits.until("the store is back", () -> {
                    try {
                        admin.reset("api", "user=unlocked");
                        admin.forget("user=forgotten");
                        admin.block("user=last", null, "");
                        return true;
                    } catch (IllegalStateException stillAway) {
                        return false;
                    }
                });
                Waits.until(
                        "the changes have arrived",
                        () -> !atHome(node, "last").peek().isAllowed());
                redis.kill();

                assertThat(served(1, atHome(node, "unlocked"))).isOne();
                assertThat(served(1, node.limiter().attempt("plain").caller("user", "forgotten")))
                        .isOne();
                assertThat(served(1, atHome(node, "banned"))).isZero();
            }
        }
    }

    private static Attempt atHome(Node node, String user) {
        return asUser(node, user).caller("ip", "192.0.2.1");
    }
}
