package dev.ratelimit.actuate;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.Billing;
import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.internal.stores.SharedStoreFactory;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisCli;
import dev.ratelimit.testing.SharedPostgres;
import dev.ratelimit.testing.SharedRedis;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.InflaterInputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.core.context.SecurityContextHolder;

@ExtendWith(OutputCaptureExtension.class)
class ForgetTest {

    private static final String RULES = """
            api: {key: user, limit: 2/day, ban: 1h}
            pairs: {key: [user, ip], limit: 2/day}
            login: {key: [login-name, ip], limit: 2/day}
            tokens: {key: user, limit: 100/month, algorithm: fixed-window, billed: true, ledger: '${spring.application.name}'}
            """;
    private static final String ADDRESS = "192.0.2.1";

    private final String ann = "Ann" + UUID.randomUUID().toString().substring(0, 8);
    private final String bob = "bob" + UUID.randomUUID().toString().substring(0, 8);
    private final TestClock clock = new TestClock();

    private NodeBuilder builder(StoreKind store) {
        return Operator.admittedTo(store.withRules(RULES))
                .clock(clock)
                .set(
                        "ratelimit.namespace=" + UUID.randomUUID(),
                        "ratelimit.insight.enabled=true",
                        "ratelimit.insight.reveal=user,login-name,ip,key");
    }

    /** How many of three calls are served under each rule that isn't billed. */
    private static List<Long> served(Node node, String name) {
        return Stream.of(
                        node.limiter().attempt("api").caller("user", name),
                        node.limiter().attempt("pairs").caller("user", name).caller("ip", ADDRESS),
                        node.limiter()
                                .attempt("login")
                                .caller("login-name", name)
                                .caller("ip", ADDRESS))
                .map(attempt -> IntStream.range(0, 3)
                        .filter(i -> attempt.acquire().isAllowed())
                        .count())
                .toList();
    }

    private void leaveTraces(Node node) {
        RateLimitAdmin admin = node.bean(RateLimitAdmin.class);
        node.served(1, "tokens", ann);
        clock.advance(Duration.ofMinutes(1));
        node.bean(Billing.class).closePeriod("tokens", ann);
        admin.override("api", "user=" + ann, "1/h", null, "a contract");
        admin.override("pairs", "user=" + ann + "&ip=192.0.2.99", "9/day", Duration.ofSeconds(1), "a trial");
        admin.override("api", "user=" + bob, "2/day", null, "a friend of " + ann + ".");
        admin.changeRule("api", Map.of("exempt", "user=nobody | user=" + ann), null, "");
        admin.restoreRule("api", 0, "");
        admin.changeRule("pairs", Map.of("plan", "user", "plans." + ann, "5/day"), null, "");
        admin.restoreRule("pairs", 0, "");
        admin.changeRule("of-one", Map.of("match", "/users/" + ann + "/**", "limit", "5/day"), null, "");
        admin.restoreRule("of-one", 0, "");
        SecurityContextHolder.getContext().setAuthentication(new TestingAuthenticationToken(ann, "", "ROLE_OPERATOR"));
        try {
            admin.changeRule("api", Map.of("limit", "2/day"), null, "as " + ann.toUpperCase(Locale.ROOT) + " asked");
        } finally {
            SecurityContextHolder.clearContext();
        }
        served(node, ann);
        admin.block(List.of("user=" + ann, "key=" + ann, "login-name=" + ann), null, "abuse");
        admin.exempt("user=" + ann + "&ip=192.0.2.98", null, "");
        clock.advance(Duration.ofMinutes(1));
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void noByteOfTheStoreHasTheNameAndNoNodeWritesItBack(StoreKind store) {
        NodeBuilder builder = builder(store);
        try (Node stopped = builder.plain()) {
            served(stopped, ann);
            served(stopped, bob);
        }
        try (Node node = builder.web();
                Node other = builder.plain()) {
            leaveTraces(other);
            assertThat(storedWith(store, ann)).hasSizeGreaterThan(10);

            Http.Reply reply = new Operator(node, List.of()).order("forget", "user=" + ann);

            assertThat(reply.body()).isEqualTo("{\"action\":\"forget\",\"count\":1,\"notes\":[]}");
            checkWhatOthersKeep(node);
            Waits.until(
                    "no node has written the name back",
                    () -> storedWith(store, ann).isEmpty());
        }
        assertThat(storedWith(store, ann)).isEmpty();
        assertThat(storedWith(store, bob)).isNotEmpty();
        try (Node node = builder.plain()) {
            assertThat(served(node, ann)).containsOnly(2L);
        }
    }

    @Test
    void inMemoryTheirBucketsGoAndNoAnswerOrLogHasTheName(CapturedOutput output) {
        try (Node node = builder(StoreKind.MEMORY).web()) {
            served(node, bob);
            long ofBob = node.bean(SharedStoreFactory.class).memory().size();
            leaveTraces(node);
            int logged = output.length();

            new Operator(node, List.of())
                    .send(
                            "POST",
                            Operator.CALLERS,
                            "{'caller': 'user=%s', 'action': 'forget', 'reason': '%s asked'}".formatted(ann, ann));

            assertThat(output.toString().substring(logged))
                    .contains("an anonymous operator erased them, because '*** asked'")
                    .doesNotContain(ann);
            assertThat(node.bean(SharedStoreFactory.class).memory().size()).isEqualTo(ofBob);
            assertThat(Stream.of("", "rules", "callers", "/api/top", "/pairs/top", "/login/top", "/tokens/top")
                            .map(path -> node.get(Operator.RULES + path)))
                    .allSatisfy(reply -> assertThat(reply.status() + reply.body())
                            .startsWith("200")
                            .doesNotContainIgnoringCase(ann));
            assertThat(node.bean(Billing.class).statements("tokens", ann)).isEmpty();
            checkWhatOthersKeep(node);
            assertThat(served(node, ann)).containsOnly(2L);
        }
    }

    private void checkWhatOthersKeep(Node node) {
        String rule = node.get(Operator.RULES + "rules/api").body();
        assertThat(JsonPath.<List<Integer>>read(rule, "$.history[*].version")).containsExactly(3, 2);
        assertThat(rule).contains("\"author\":\"***\"", "as *** asked");
        assertThat(node.get(Operator.RULES + "/api").body()).contains("a friend of ***.");
        assertThat(node.get(Operator.RULES + "/pairs/top").body()).contains(bob);
        assertThat(served(node, bob)).containsOnly(0L);
    }

    @ParameterizedTest
    @EnumSource
    void aCallerWhoIsStillNeededIsRefusedAndNothingIsErased(StoreKind store) {
        try (Node node = builder(store).plain()) {
            RateLimitAdmin admin = node.bean(RateLimitAdmin.class);
            Billing billing = node.bean(Billing.class);
            billing.grant("tokens", "rich", "payment", 5, null);
            node.served(1, "tokens", "busy");
            admin.changeRule("pairs", Map.of("when", "user=watched"), null, "");
            admin.changeRule("api", Map.of("plan", "claim:org", "plans.initech", "5/day"), null, "");
            served(node, ann);

            Map.of(
                            "user=rich", "credit under the billed rule 'tokens'",
                            "key=busy", "Billing.forget",
                            "user=watched", "The setting when of rule 'pairs'",
                            "claim:org=Initech", "Rule 'api' has a plan of their name",
                            "digest=0123456789abcdef", "Only a caller who is named",
                            "ip=192.0.2.0/24", "A range can't be erased",
                            "global", "Only a caller who is named",
                            "nonsense", "is not SOURCE=VALUE")
                    .forEach((caller, complaint) -> assertThatIllegalArgumentException()
                            .isThrownBy(() -> admin.forget(List.of("user=" + ann, caller)))
                            .withMessageContaining(complaint));

            assertThat(served(node, ann).get(0)).isZero();
            assertThat(billing.statement("tokens", "rich").getCreditLeft()).isEqualTo(5);
            assertThat(billing.statement("tokens", "busy").getUsed()).isOne();
            billing.forget("tokens", "rich");
            admin.forget(List.of("user=" + ann, "user=rich"));
            assertThat(served(node, ann).get(0)).isEqualTo(2);
        }
    }

    /** All keys and values with the name in any case, also where it is compressed. */
    private static List<String> storedWith(StoreKind store, String name) {
        return (store == StoreKind.REDIS ? allOfRedis() : allOfPostgres())
                .map(bytes -> bytes + inflated(bytes))
                .filter(text -> text.toLowerCase(Locale.ROOT).contains(name.toLowerCase(Locale.ROOT)))
                .toList();
    }

    private static Stream<String> allOfRedis() {
        RedisCli redis = SharedRedis.CLI;
        return redis.list("EVAL", """
                local all = {}
                for _, key in ipairs(redis.call('KEYS', '*')) do
                  local type = redis.call('TYPE', key).ok
                  local values = type == 'hash' and redis.call('HGETALL', key)
                    or type == 'zset' and redis.call('ZRANGE', key, 0, -1) or {redis.call('GET', key) or ''}
                  all[#all + 1] = key
                  for _, value in ipairs(values) do all[#all + 1] = value end
                end
                return all""", 0).stream().map(String::valueOf);
    }

    private static Stream<String> allOfPostgres() {
        return Stream.concat(
                SharedPostgres.SQL.run("SELECT tablename FROM pg_tables WHERE schemaname = current_schema").stream()
                        .flatMap(table -> SharedPostgres.SQL.run("SELECT t::text FROM " + table + " t").stream()),
                SharedPostgres.SQL.run("SELECT encode(state, 'hex') FROM ratelimit_buckets").stream()
                        .map(hex -> new String(HexFormat.of().parseHex(hex), ISO_8859_1)));
    }

    private static String inflated(String bytes) {
        try (InflaterInputStream in = new InflaterInputStream(new ByteArrayInputStream(bytes.getBytes(ISO_8859_1)))) {
            return new String(in.readAllBytes(), ISO_8859_1);
        } catch (IOException notCompressed) {
            return "";
        }
    }
}
