package dev.ratelimit.actuate;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.NodeProcess;
import dev.ratelimit.testing.PostgresProcess;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.SharedPostgres;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.core.io.ClassPathResource;

/** What operators have changed through the first release holds in this one. */
class OldOverridesTest {

    private static final String RULES = """
            api: {match: /api, key: 'header:User', limit: 100/day}
            quiet: {match: /quiet, key: ip, limit: 1/day}
            """;
    private static final Instant RECORDED = Instant.parse("2027-01-03T02:24:00Z");

    private static String[] propertiesOf(String store, String url, String namespace) {
        return new String[] {
            "ratelimit.store=" + store,
            "ratelimit." + store + ".url=" + url,
            "ratelimit.namespace=" + namespace,
            "ratelimit.trusted-proxies=127.0.0.1",
            "ratelimit.insight.reveal=ip,header",
            "management.endpoints.web.exposure.include=*",
            "management.endpoint.ratelimit.access=unrestricted",
            "management.endpoint.ratelimitcallers.access=unrestricted",
            "management.endpoint.ratelimitrules.access=unrestricted"
        };
    }

    /** The recordings hold what the first release stored for these calls. */
    private static void makeChanges(Operator old) {
        assertThat(
                        Stream.of(
                                old.override("api", "{'limit': '77/day', 'reason': 'launch, day 1'}"),
                                old.override(
                                        "api", "{'caller': 'header:User=vip', 'limit': '500/day', 'reason': 'a deal'}"),
                                old.override("quiet", "{'mode': 'shadow', 'expiresIn': '30d'}"),
                                old.order("block", "ip=203.0.113.0/24"),
                                old.order("exempt", "header:User=partner"),
                                old.send(
                                        "POST",
                                        Operator.CALLERS,
                                        "{'caller': 'header:User=eve', 'action': 'block', 'expiresIn': '30d', 'reason': 'abuse'}")))
                .allMatch(reply -> reply.status() == 200);
    }

    private static String limitOf(Http node, String user) {
        Http.Reply reply = node.get("/api", "User", user);
        return reply.status() == 429 ? "blocked" : reply.header("X-RateLimit-Limit");
    }

    private static void assertChangesHold(Node node) {
        assertThat(Stream.of("k", "vip", "eve", "partner").map(user -> limitOf(node, user)))
                .containsExactly("77", "500", "blocked", "");
        assertThat(node.statuses(2, "/quiet")).containsOnly(200);
        assertThat(node.get("/api", "X-Forwarded-For", "203.0.113.9").status()).isEqualTo(429);
        assertThat(node.get(Operator.CALLERS).body())
                .contains(
                        "{\"caller\":\"header:user=eve\",\"action\":\"block\",\"reason\":\"abuse\",\"expiresIn\":\"PT7")
                .contains("ip=203.0.113.0/24", "header:user=partner");
        assertThat(node.get(Operator.RULES + "/api").body())
                .contains("{\"limit\":\"77/1d\",\"expiresIn\":\"never\",\"reason\":\"launch, day 1\"}")
                .contains(
                        "{\"limit\":\"500/1d\",\"caller\":\"digest=P-qCc6cIqMxwlI8u\",\"expiresIn\":\"never\",\"reason\":\"a deal\"}");
        assertThat(node.get(Operator.RULES + "rules/api").body()).contains("a node of the first release");
    }

    private static List<String> recording(String store) throws IOException {
        return new ClassPathResource("release-1/overrides-" + store + ".txt")
                .getContentAsString(StandardCharsets.UTF_8)
                .lines()
                .toList();
    }

    private static void assertOpens(NodeBuilder builder) {
        TestClock clock = new TestClock();
        clock.set(RECORDED);
        try (Node node = builder.clock(clock).web()) {
            assertChangesHold(node);
            clock.advance(Duration.ofDays(30));
            assertThat(limitOf(node, "eve")).isEqualTo("77");
        }
    }

    @Test
    void whatTheReleaseStoredInRedisOpensWhole() throws IOException {
        try (RedisProcess redis = new RedisProcess().start()) {
            recording("redis").forEach(line -> redis.cli().run("HSET", (Object[]) line.split("\t")));
            assertOpens(Node.withRules(RULES).set(propertiesOf("redis", redis.url(), "format")));
        }
    }

    @Test
    void whatTheReleaseStoredInPostgresOpensWhole() throws IOException {
        String schema = "old_" + UUID.randomUUID().toString().replace('-', '_');
        SharedPostgres.SQL.run("CREATE SCHEMA " + schema + "; SET search_path = " + schema + ";"
                + new ClassPathResource("release-1/schema.sql").getContentAsString(StandardCharsets.UTF_8)
                + String.join("\n", recording("postgres")));
        assertOpens(Node.withRules(RULES)
                .set(propertiesOf("postgres", SharedPostgres.SQL.url(), "format"))
                .set("ratelimit.postgres.schema=" + schema));
    }

    @Test
    @Tag("tools")
    void oldAndNewNodesFollowEachOtherInRedis() throws IOException {
        try (RedisProcess redis = new RedisProcess().start()) {
            assertFollowed(propertiesOf("redis", redis.url(), "format"));
        }
    }

    @Test
    @Tag("tools")
    void oldAndNewNodesFollowEachOtherInPostgres() throws IOException {
        try (PostgresProcess postgres = new PostgresProcess().start()) {
            assertFollowed(propertiesOf("postgres", postgres.sql().url(), "format"));
        }
    }

    private static void assertFollowed(String[] properties) throws IOException {
        try (NodeProcess old = NodeProcess.start(
                Jvm.classpathOfRelease(Path.of("../target/release/ratelimit.jar")), RULES, properties)) {
            Operator atOld = new Operator(old, List.of());
            makeChanges(atOld);
            try (Node fresh = Node.withRules(RULES).set(properties).web()) {
                Operator atNew = new Operator(fresh, List.of());
                assertChangesHold(fresh);

                atOld.order("block", "header:User=one");
                atNew.order("block", "header:User=two");
                atNew.lift("header:User=eve");
                atOld.send("DELETE", Operator.RULES + "/api/override?caller=header:User=vip", "");
                for (Http node : List.of(old, fresh)) {
                    Waits.until(
                            "both nodes have all changes",
                            () -> Stream.of("one", "two", "eve", "vip")
                                    .map(user -> limitOf(node, user))
                                    .toList()
                                    .equals(List.of("blocked", "blocked", "77", "77")));
                }
                assertThat(atNew.send("POST", Operator.RULES + "rules/api", "{'settings': {'ban': '1h'}}")
                                .body())
                        .contains("Nodes of the first release are running");
            }
        }
    }
}
