package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Billing;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.Ports;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Servers that have shards behind one address. */
class HiddenShardsTest {
    private static final String RULES = """
            r: {limit: 10/day, on-failure: closed}
            sold: {billed: true, store: redis, ledger: '${spring.application.name}', key: user, algorithm: fixed-window, limit: [100/s, 2/day], on-failure: closed}
            a: {match: /a, key: "header:A", limit: 3/day, on-failure: closed}
            b: {match: /a, key: "header:B", limit: 2/day, on-failure: closed}
            """;

    private static final String DURABLE = "appendonly yes\nappendfsync no";

    private static void assertExact(Node node) {
        assertThat(Parallel.count(32, 1600, i -> node.served(1, "r", "caller" + i % 16) == 1))
                .isEqualTo(160);
        assertThat(node.statuses(3, "/a", "A", "a", "B", "b")).containsExactly(200, 200, 429);
        assertThat(node.statuses(2, "/a", "A", "a", "B", "other")).containsExactly(200, 429);
        assertThat(node.count("ratelimit.fallbacks")).isZero();
        assertBilled(node);
    }

    private static void assertBilled(Node node) {
        Billing billing = node.bean(Billing.class);
        Parallel.map(
                16, 250, i -> billing.grant("sold", "c" + i, "pay", 1, null) && node.served(1, "sold", "c" + i) == 1);
        assertThat(billing.statements("sold", Instant.MIN, Instant.MAX))
                .hasSize(250)
                .allMatch(statement -> statement.getUsed() == 1 && statement.getCreditLeft() == 1);
    }

    /** A cluster of one node answers CROSSSLOT and never redirects, as those services do. */
    private static RedisProcess standIn() {
        RedisProcess redis = new RedisProcess("cluster-enabled yes", DURABLE).start();
        redis.cli()
                .run(
                        "CLUSTER",
                        Stream.concat(
                                        Stream.of("ADDSLOTS"),
                                        IntStream.range(0, 16_384).boxed())
                                .toArray());
        Waits.until("it serves", () -> redis.cli().run("CLUSTER", "INFO").contains("cluster_state:ok"));
        return redis;
    }

    @Test
    void aServerThatAnswersCrossSlotIsLearnedBeforeTheFirstRequest() {
        try (RedisProcess redis = standIn()) {
            for (List<String> way : List.of(
                    List.of("ratelimit.redis.url=" + redis.url()),
                    List.of("spring.data.redis.url=" + redis.url()),
                    List.of("spring.data.redis.url=" + redis.url(), "spring.data.redis.client-type=jedis"))) {
                try (Node node =
                        Node.withRules(RULES).set(way.toArray(String[]::new)).web()) {
                    assertExact(node);
                }
            }
        }
    }

    /** twemproxy in front of two servers. It routes a script by its first key. */
    private static final class Proxy implements AutoCloseable {
        final RedisProcess one = new RedisProcess(DURABLE).start();
        final RedisProcess other = new RedisProcess(DURABLE).start();
        final int port = Ports.free();
        private final Process process;

        Proxy(Path directory, String setting) throws IOException {
            Path pool = Files.writeString(
                    directory.resolve("pool.yml"), """
                    limits:
                      listen: 127.0.0.1:%d
                      redis: true
                      %s
                      servers:
                        - %s:1 one
                        - %s:1 other
                    """.formatted(port, setting, one.address(), other.address()));
            process = new ProcessBuilder(
                            "nutcracker", "-c", pool.toString(), "-a", "127.0.0.1", "-s", "" + Ports.free())
                    .inheritIO()
                    .start();
        }

        @Override
        public void close() {
            process.destroyForcibly().onExit().join();
            one.close();
            other.close();
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "ratelimit.redis.url=URL",
                "spring.data.redis.url=URL",
                "ratelimit.redis.url=URL ratelimit.redis.sharded=true"
            })
    @Tag("tools")
    void aProxyThatRoutesByTheFirstKeyIsExactWhetherOrNotItIsDeclared(String way, @TempDir Path directory)
            throws IOException {
        try (Proxy proxy = new Proxy(directory, "hash_tag: \"{}\"");
                Node node = Node.withRules(RULES)
                        .set(way.replace("URL", "redis://127.0.0.1:" + proxy.port)
                                .split(" "))
                        .web()) {
            Waits.until("it is connected", () -> node.served(1, "r", "first") == 1);
            double before = node.count("ratelimit.fallbacks");
            assertThat(Parallel.count(32, 1600, i -> node.served(1, "r", "caller" + i % 16) == 1))
                    .isEqualTo(160);
            assertThat(node.count("ratelimit.fallbacks")).isEqualTo(before);
            assertBilled(node);
            assertThat(List.of(proxy.one, proxy.other))
                    .allMatch(server ->
                            !server.cli().keys("rl1:{????????????????}*").isEmpty());
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @Tag("tools")
    void aBilledRuleNeedsEveryShardToKeepItsData(boolean isFirst, @TempDir Path directory) throws IOException {
        try (Proxy proxy = new Proxy(directory, "hash_tag: \"{}\"")) {
            (isFirst ? proxy.one : proxy.other).cli().run("CONFIG", "SET", "appendonly", "no");
            Waits.until("the proxy listens", () -> !Ports.isFree(proxy.port));
            assertThatThrownBy(() -> Node.withRules(RULES)
                            .redis("redis://127.0.0.1:" + proxy.port)
                            .plain()
                            .close())
                    .hasStackTraceContaining("appendonly off");
        }
    }

    @Test
    @Tag("tools")
    void aProxyThatIgnoresHashTagsIsNamedAndNotCountedOn(@TempDir Path directory) throws IOException {
        try (Proxy proxy = new Proxy(directory, "hash: fnv1a_64");
                Node node = Node.withRules("r: {limit: 10/day, on-failure: closed}")
                        .redis("redis://127.0.0.1:" + proxy.port)
                        .plain()) {
            Waits.until(
                    "health names it",
                    () -> String.valueOf(node.bean(StoreStatus.class).problem().get())
                            .contains("hash_tag"));
            assertThat(node.limiter().tryAcquire("r", "k").isUnavailable()).isTrue();
        }
    }
}
