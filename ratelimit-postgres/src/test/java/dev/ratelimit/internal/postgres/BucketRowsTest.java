package dev.ratelimit.internal.postgres;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.testing.DirectLimiter;
import dev.ratelimit.testing.DirectPostgres;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.SharedPostgres;
import dev.ratelimit.testing.TestRules;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class BucketRowsTest {
    private final String schema = "s" + UUID.randomUUID().toString().replace("-", "");
    private final Warnings warnings = new Warnings();
    private final List<DirectLimiter> limiters = new ArrayList<>();
    private final List<PostgresServer> servers = new ArrayList<>();

    @AfterEach
    void stop() {
        limiters.forEach(DirectLimiter::close);
        servers.forEach(PostgresServer::close);
    }

    /** Each has a connection of its own. */
    private DirectLimiter node(String rules) {
        PostgresServer server = DirectPostgres.connect(schema, null, warnings);
        servers.add(server);
        DirectLimiter limiter =
                new DirectLimiter(TestRules.read(rules, "test", ZoneOffset.UTC), server, Verdict.Source.POSTGRES);
        limiters.add(limiter);
        return limiter;
    }

    /** Every key is new to all four at once, and each batch has many of them. */
    @Test
    void fourNodesOnTheSameKeysAreExactAndNeverDeadlock() {
        List<DirectLimiter> nodes = Stream.generate(() -> node("r: {limit: [7/day, 9/week]}"))
                .limit(4)
                .toList();
        int[] keys = new Random(1).ints(12_000, 0, 30).toArray();
        Map<Integer, Long> asked = IntStream.range(0, keys.length)
                .mapToObj(i -> keys[i] + i / 300 * 30)
                .collect(Collectors.groupingBy(key -> key, Collectors.counting()));
        long served = Parallel.count(
                64,
                keys.length,
                i -> nodes.get(i % 4)
                        .tryAcquire("r", "k" + (keys[i] + i / 300 * 30), 1)
                        .isAllowed());
        assertThat(served)
                .isEqualTo(asked.values().stream()
                        .mapToLong(times -> Math.min(7, times))
                        .sum());
        assertThat(nodes).allMatch(node -> node.fallbacks() == 0);
    }

    @Test
    void aRowThatCannotBeReadStartsAfreshWithAWarning() {
        DirectLimiter node = node("r: {limit: 2/day}");
        node.served(1, "r", "k");
        SharedPostgres.SQL.run("UPDATE " + schema + ".ratelimit_buckets SET state = 'junk' WHERE length(id) = 25");
        assertThat(node.served(3, "r", "k")).isEqualTo(2);
        assertThat(warnings.standing()).singleElement().asString().contains("could not be read");
    }
}
