package dev.ratelimit.actuate;

import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

/** One node for each web stack, which begins with no rule that has a route. */
@ExtendWith(OutputCaptureExtension.class)
@ParameterizedClass
@CsvSource({"TOMCAT,REDIS", "NETTY,POSTGRES"})
class RulesEndpointTest {

    private static final String AT = "/actuator/ratelimitrules";
    private static final String RULES = """
            jobs: {limit: 5/day, plans: {Team: 50/day}}
            plain: {limit: 5/day}
            """;

    private static Node node;
    private static Operator operator;

    RulesEndpointTest(Server server, StoreKind store) {}

    @BeforeParameterizedClassInvocation
    static void start(Server server, StoreKind store) {
        node = Operator.admittedTo(store.withRules(RULES))
                .set("ratelimit.plan=header:Plan", "the.secret=resolved", "ratelimit.trusted-proxies=127.0.0.1")
                .on(server)
                .web();
        operator = new Operator(node, List.of());
    }

    @AfterParameterizedClassInvocation(injectArguments = false)
    static void stop() {
        node.close();
    }

    private static Http.Reply post(String rule, String json) {
        return operator.send("POST", AT + "/" + rule, json);
    }

    private static <T> T json(Http.Reply reply, String path) {
        assertThat(reply.status()).as(reply.body()).isEqualTo(200);
        return JsonPath.read(reply.body(), path);
    }

    private static long versionAfter(String rule, String json) {
        return RulesEndpointTest.<Integer>json(post(rule, json), "$.version");
    }

    private static long limitOfTeam() {
        return node.limiter()
                .attempt("jobs")
                .key("k")
                .plan("team")
                .peek()
                .getQuotas()
                .get(0)
                .getLimit();
    }

    @Test
    void aRuleHasVersionsThatCanBeTriedExpectedRestoredAndTakenBack(CapturedOutput output) {
        assertThat(versionAfter("jobs", "{'settings': {'plans.team': '700/day'}, 'reason': 'a deal'}"))
                .isOne();
        assertThat(post("jobs", "{'settings': {'plans': {'team': '1/day'}}, 'dryRun': true}")
                        .body())
                .contains("\"version\":1", "\"plans.Team\":\"1/day\"");
        Http.Reply conflict = post("jobs", "{'settings': {'cost': 2}, 'version': 0}");
        assertThat(conflict.status() + conflict.body()).startsWith("409").contains("is at version 1");
        assertThat(limitOfTeam()).isEqualTo(700);

        assertThat(versionAfter("jobs", "{'settings': {'plans.team': null, 'maxWait': '1s'}, 'version': 1}"))
                .isEqualTo(2);
        assertThat(limitOfTeam()).isEqualTo(50);
        assertThat(versionAfter("jobs", "{'restore': 1}")).isEqualTo(3);
        assertThat(limitOfTeam()).isEqualTo(700);
        operator.override("jobs", "{'limit': '9/day', 'expiresIn': '1h'}");

        Http.Reply shown = node.get(AT + "/jobs");
        assertThat(RulesEndpointTest.<List<Integer>>json(shown, "$.history[*].version"))
                .containsExactly(4, 3, 2, 1);
        assertThat(shown.body())
                .contains("\"plans.Team\":{\"from\":\"change\",\"version\":1,\"expiresIn\":\"never\"}")
                .contains("\"limit\":\"9/1d\"", "\"author\":\"an anonymous operator\"", "\"reason\":\"a deal\"");
        assertThat(output)
                .contains("rule 'jobs': an anonymous operator set 'plans.team=700/day'", "restored version 1");

        assertThat(operator.send("DELETE", AT + "/jobs", "").body()).contains("\"limit\":{\"from\":\"configuration\"}");
        assertThat(limitOfTeam()).isEqualTo(50);
    }

    @Test
    void aNewRuleHoldsAtTheFilterAndCountsCarryOver() {
        assertThat(node.get("/shop").remaining()).isEmpty();
        post("shop", "{'settings': {'match': ['GET /shop', '/cart/**'], 'key': 'ip', 'limit': '2/day'}}");
        assertThat(node.statuses(3, "/shop")).containsExactly(200, 200, 429);

        post("shop", "{'settings': {'limit': '4/day'}}");
        assertThat(node.statuses(3, "/cart/1")).containsExactly(200, 200, 429);
        assertThat(operator.send("DELETE", Operator.RULES + "/shop/override", "")
                        .body())
                .contains("made at run time");
        operator.send("DELETE", AT + "/shop", "");
        assertThat(node.get("/shop").status()).isEqualTo(200);
    }

    @Test
    void aRuleThatWasMadeForAWhileEndsAsAWholeUnlessAllOfItIsGivenAgain() {
        String ends = "$.origins.*.expiresIn";
        post("brief", "{'settings': {'when': 'user=ann', 'limit': '2/day'}, 'expiresIn': '1h'}");

        assertThat(RulesEndpointTest.<List<String>>json(post("brief", "{'settings': {'limit': '0/day'}}"), ends))
                .hasSize(2)
                .doesNotContain("never");
        assertThat(RulesEndpointTest.<List<String>>json(
                        post("brief", "{'settings': {'when': 'user=ann', 'limit': '3/day'}}"), ends))
                .containsExactly("never", "never");
        operator.send("DELETE", AT + "/brief", "");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "'match': '/actuator/**', 'limit': '0/day'",
                "'match': '/actuator/**', 'limit': '9/day', 'key': 'header:None', 'missing-key': 'refuse'",
                "'match': '/**', 'limit': '1/day', 'count': 'failures', 'ban': '1d'"
            })
    void noChangeLocksAnOperatorOut(String settings) {
        for (String rule : List.of("trap", "plain")) {
            assertThat(post(rule, "{'settings': {" + settings + "}}").status()).isEqualTo(200);
            node.statuses(3, AT + "/none");

            assertThat(node.statuses(7, AT)).containsOnly(200);
            assertThat(operator.send("DELETE", AT + "/" + rule, "").status()).isEqualTo(200);
        }
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = ';',
            quoteCharacter = '"',
            value = {
                "plain; {'settings': {'limt': '1/s'}}; 'limt' is not a setting",
                "plain; {'settings': {'limit': '100'}}; rules.plain.limit: '100' is not a limit",
                "plain; {'settings': {'limit': '${the.secret}'}}; '${the.secret}' is not a limit",
                "plain; {'settings': {'mode': 'off'}}; mode: 'off' is none of its values",
                "plain; {'settings': {'cost': [1, 2]}}; cost: It has a list",
                "plain; {'settings': {'plans': '1/s'}}; plans: It is a group",
                "plain; {'settings': {'max-wait': '1s', 'maxWait': '2s'}}; given twice",
                "plain; {'settings': {'key': 'bean:none'}}; names no",
                "plain; {'settings': {'billed': true}}; billed: It can't be changed",
                "plain; {'settings': {'Store': 'memory'}}; store: It can't be changed",
                "plain; {'settings': {'ledger': null}}; ledger: It can't be changed",
                "plain; {'settings': {'exempt': 'header:X-Probe=***'}}; where a value was hidden",
                "plain; {'settings': ['limit']}; settings: It is not a map",
                "plain; {'reason': 'none'}; settings: There are none",
                "plain; {'limit': '1/s'}; 'limit' is not a field",
                "plain; {'restore': 99}; has no version 99",
                "plain; {'restore': 1, 'settings': {'cost': 1}}; restore: It is given beside",
                "plain; {'settings': {'cost': 2}, 'version': 'x'}; version: 'x' is not a version",
                "plain; {'settings': {'cost': 2}, 'dryRun': 'perhaps'}; dryRun:",
                "Plain; {'settings': {'limit': '1/s'}}; as one name",
                "a%20b; {'settings': {'limit': '1/s'}}; is not a rule's name",
                "fresh; {'settings': {'match': '/a'}}; rules.fresh.limit: It is missing"
            })
    void badInputGetsA400ThatNamesItAndChangesNothing(String rule, String json, String complaint) {
        String before = node.get(AT).body();

        Http.Reply reply = post(rule, json);

        assertThat(reply.status() + reply.body()).startsWith("400").contains(complaint);
        assertThat(node.get(AT).body()).isEqualTo(before);
    }

    @Test
    void anExemptionsValueIsTakenAsTypedAndShownNowhere(CapturedOutput output) {
        String rule = "'match': '/probed', 'key': 'ip', 'limit': '1/day'";
        List<Http.Reply> replies = List.of(
                post(
                        "probed",
                        "{'settings': {" + rule
                                + ", 'exempt': ['192.0.2.7', 'header:X-Probe=hunter2${the.secret}x']}}"),
                post("probed", "{'settings': {'exempt': 'heder:X-Probe=hunter2'}}"),
                post("probed", "{'settings': {'exempt.header:X-Probe=hunter2': ''}}"),
                post("probed", "{'settings': {'exempt': {'header': 'X-Probe=hunter2'}}}"),
                node.get(AT),
                node.get(Operator.RULES));

        assertThat(replies).extracting(Http.Reply::status).containsExactly(200, 400, 400, 400, 200, 200);
        assertThat(replies.get(0).body()).contains("header:X-Probe=***", "# Add the 1 with a secret value");
        assertThat(replies).noneMatch(reply -> reply.body().contains("hunter2"));
        assertThat(output).doesNotContain("hunter2");
        assertThat(node.statuses(2, "/probed", "X-Probe", "hunter2resolvedx")).containsExactly(200, 429);
        assertThat(node.statuses(2, "/probed", "X-Probe", "hunter2${the.secret}x"))
                .containsOnly(200);
        operator.send("DELETE", AT + "/probed", "");
    }

    @Test
    void theYamlStartsAnApplicationWithTheSameRules() {
        post("odd.one", """
                {'settings': {'match': ['/a/{id:\\\\d{1,9}}'], 'limit': '5/s, 100/h', 'key': ['param:a${the.secret}', 'ip'],
                 'plans.no': 'unlimited', 'plans.v1.2': ['1/s', '9/h'], 'costs.post': 2, 'algorithm': 'SLIDING_WINDOW'}}""");
        String yaml = json(node.get(AT), "$.yaml");
        Map<String, Rule> rules = node.bean(Rulebook.class).configured();
        operator.send("DELETE", AT + "/odd.one", "");

        String body =
                yaml.substring("ratelimit:\n  rules:\n".length()).stripIndent().replaceAll("(?m)^    ", "");
        try (Node other = Node.withRules(body)
                .set("ratelimit.plan=header:Plan", "the.secret=resolved")
                .plain()) {
            assertThat(other.bean(Rulebook.class).configured())
                    .containsKey("odd.one")
                    .isEqualTo(rules);
        }
    }

    @Test
    void tenThousandCallersAreBlockedAtOnceAndListedInPages() {
        List<String> callers = IntStream.range(0, 10_000)
                .mapToObj(i -> i % 10 == 0
                        ? "ip=10." + i / 250 + "." + i % 250 + ".0/24"
                        : "user=someone-with-a-long-name-" + i)
                .toList();
        post("listed", "{'settings': {'match': '/listed', 'limit': '100/day'}}");
        assertThat(order(callers.subList(0, 3), "'ip=nowhere'").body()).contains("callers[3]", "not an address");
        assertThat(order(callers, "'user=one-more'").body()).contains("There are 10001");
        assertThat(node.get(Operator.CALLERS).body()).isEqualTo("{\"callers\":[]}");

        assertThat(order(callers.subList(1, 10_000), "'" + callers.get(0) + "'").body())
                .contains("\"count\":10000");

        assertThat(Stream.of("10.39.240.7", "10.39.241.7")
                        .map(from ->
                                node.get("/listed", "X-Forwarded-For", from).status()))
                .containsExactly(429, 200);
        List<String> listed = new ArrayList<>();
        for (String query = ""; query != null; ) {
            Map<String, Object> page = json(node.get(Operator.CALLERS + query), "$");
            listed.addAll(JsonPath.read(page, "$.callers[*].caller"));
            query = page.containsKey("next") ? "?next=" + page.get("next") : null;
        }
        assertThat(listed.stream().sorted().toList())
                .isEqualTo(callers.stream().sorted().toList());
        operator.send("DELETE", AT + "/listed", "");
    }

    private static Http.Reply order(List<String> callers, String last) {
        String list = callers.stream().map(caller -> "'" + caller + "', ").collect(Collectors.joining());
        return operator.send("POST", Operator.CALLERS, "{'callers': [" + list + last + "], 'action': 'block'}");
    }
}
