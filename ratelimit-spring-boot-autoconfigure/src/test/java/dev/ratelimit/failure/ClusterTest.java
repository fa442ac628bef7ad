package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.ratelimit.Decision;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.Ports;
import dev.ratelimit.testing.RedisCluster;
import dev.ratelimit.testing.TestClock;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("tools")
class ClusterTest {
    private static final String RULES = """
            address: {match: /api, key: ip, limit: 4/day}
            user: {match: /api, key: "header:User", limit: 2/day}
            banning: {limit: 1000/day, ban: 1h, on-failure: closed}
            r: {limit: 1000000/366d, algorithm: fixed-window, on-failure: closed}
            """;

    @AutoClose
    private final RedisCluster cluster = new RedisCluster();

    private NodeBuilder builder() {
        return Node.withRules(RULES)
                .set(cluster.property(), "ratelimit.namespace=cluster")
                .clock(new TestClock());
    }

    @ParameterizedTest
    @ValueSource(strings = {"lettuce", "jedis"})
    void rulesInDifferentSlotsStandOrFallTogether(String client) {
        try (Node node =
                builder().set("spring.data.redis.client-type=" + client).web()) {
            assertThat(node.statuses(5, "/api", "User", "a")).containsExactly(200, 200, 429, 429, 429);
            assertThat(node.statuses(3, "/api", "User", "b")).containsExactly(200, 200, 429);
            assertThat(node.count("ratelimit.fallbacks")).isZero();
        }
    }

    @Test
    void callersSpreadAndADeadShardDegradesOnlyItsOwn() {
        try (Node node = builder().plain()) {
            IntPredicate served = caller -> node.served(1, "r", "caller" + caller) == 1;
            assertThat(Parallel.count(16, 300, served)).isEqualTo(300);
            List<Integer> callers = IntStream.range(0, 3)
                    .mapToObj(i -> cluster.master(i)
                            .cli()
                            .keys("rl1:{????????????????}*")
                            .size())
                    .toList();
            assertThat(callers).allMatch(count -> count > 70);
            cluster.master(1).kill();
            assertThat(Parallel.count(16, 300, served)).isEqualTo(300 - callers.get(1));
            assertThat(node.isDegraded()).isTrue();
        }
    }

    @Test
    void aUrlMayLeadToAClusterWhoseNodesHaveNoHostNames() {
        // Redis 6.2 has no such setting.
        IntStream.range(0, 3)
                .forEach(i -> catchThrowable(() ->
                        cluster.master(i).cli().run("CONFIG", "SET", "cluster-preferred-endpoint-type", "hostname")));
        try (Node node = Node.withRules(RULES).redis(cluster.master(0).url()).plain()) {
            assertThat(Parallel.count(16, 300, caller -> node.served(1, "r", "caller" + caller) == 1))
                    .isEqualTo(300);
            assertThat(node.isDegraded()).isFalse();
        }
    }

    @Test
    void aUrlCanListSeveralMembersOfWhichOneIsDown() {
        IntStream.range(0, 3)
                .forEach(i -> cluster.master(i).cli().run("ACL", "SETUSER", "limiter", "on", ">secret", "~*", "+@all"));
        String url = "redis://limiter:secret@127.0.0.1:" + Ports.free() + ","
                + cluster.master(1).address();
        try (Node node = Node.withRules(RULES).redis(url).plain()) {
            assertThat(Parallel.count(16, 300, caller -> node.served(1, "r", "caller" + caller) == 1))
                    .isEqualTo(300);
            assertThat(node.count("ratelimit.fallbacks")).isZero();
            assertThat(cluster.master(2).cli().run("CLIENT", "LIST")).contains("user=limiter");
        }
    }

    @Test
    void aCallerWhoseKeysLieOnBothSidesOfAMigrationFallsBackQuickly() {
        try (Node node = builder().plain()) {
            node.served(1, "banning", "k");
            int owner = masterOfTheCaller();
            String slot = cluster.beginMigration(
                    cluster.master(owner).cli().keys("rl1:{????????????????}*").get(0), owner);
            // The timeout is 20 s.
            assertThat(node.limiter().attempt("banning").key("k").acquireAsync())
                    .succeedsWithin(Duration.ofSeconds(5))
                    .matches(Decision::isUnavailable);
            assertThat(node.isDegraded()).isFalse();
            cluster.endMigration(slot, owner);
            assertThat(node.limiter()
                            .tryAcquire("banning", "k")
                            .getQuotas()
                            .get(0)
                            .getRemaining())
                    .isEqualTo(998);
        }
    }

    @Test
    void reshardingUnderLoadLosesNoCount() {
        try (Node node = builder().plain()) {
            node.served(1, "r", "k");
            int owner = masterOfTheCaller();
            String key =
                    cluster.master(owner).cli().keys("rl1:{????????????????}*").get(0);
            CompletableFuture<?> moving = CompletableFuture.runAsync(
                    () -> IntStream.range(owner, owner + 2).forEach(from -> cluster.migrateSlotOf(key, from % 3)));
            long served = 1;
            while (!moving.isDone()) {
                served += Parallel.count(8, 200, i -> node.served(1, "r", "k") == 1);
            }
            moving.join();
            assertThat(node.limiter().tryAcquire("r", "k", 0).getQuotas().get(0).getRemaining())
                    .isEqualTo(1_000_000 - served);
            assertThat(node.count("ratelimit.fallbacks")).isZero();
        }
    }

    private int masterOfTheCaller() {
        return IntStream.range(0, 3)
                .filter(i ->
                        !cluster.master(i).cli().keys("rl1:{????????????????}*").isEmpty())
                .findFirst()
                .orElseThrow();
    }
}
