package dev.ratelimit.postgres;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.SharedPostgres;
import dev.ratelimit.testing.Sql;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.core.io.ClassPathResource;

/** What a whole application does with the rows in PostgreSQL, with its overrides and its background work. */
class RowsTest {
    private static final Sql SQL = SharedPostgres.SQL;
    private static final String EVERY_KIND = """
    bucket: {limit: 10/day}
    fixed: {limit: 10/month, algorithm: fixed-window}
    window: {limit: 10/h, algorithm: sliding-window}
    log: {limit: 10/15m, algorithm: sliding-log}
    slots: {limit: 10 concurrent}
    leaky: {limit: 1/min, algorithm: leaky-bucket, max-wait: 0s}
    banning: {limit: 1/s, ban: 1h}
    overridden: {limit: 10/day}
    shared-rate: {limit: 100/day, fair-by: "claim:org"}
    shared-slots: {limit: 40 concurrent, fair-by: "claim:org"}
    """;

    private final String schema = "s" + UUID.randomUUID().toString().replace("-", "");
    private final String buckets = schema + ".ratelimit_buckets";

    private NodeBuilder builder(String rules) {
        return StoreKind.POSTGRES.withRules(rules).set("ratelimit.postgres.schema=" + schema);
    }

    /** The file holds what the first release stored, and is never written again: a new format gets a new file and a migration. */
    @Test
    void whatFormatOneStoredStillCounts() throws IOException {
        SQL.run("CREATE SCHEMA " + schema + "; SET search_path = " + schema + ";"
                + new ClassPathResource("postgres-format-1.sql").getContentAsString(StandardCharsets.UTF_8));
        try (Node node = builder(EVERY_KIND)
                .clock(new TestClock())
                .set("ratelimit.namespace=format")
                .plain()) {
            Function<String, Decision> peek =
                    rule -> node.limiter().attempt(rule).key("customer").peek();
            assertThat(Stream.of("bucket", "fixed", "window", "log", "slots")
                            .map(rule -> peek.apply(rule).getQuotas().get(0).getRemaining()))
                    .containsOnly(7L);
            assertThat(peek.apply("leaky").getRetryAfter()).contains(Duration.ofMinutes(1));
            assertThat(peek.apply("banning").getRetryAfter()).contains(Duration.ofHours(1));
            assertThat(peek.apply("overridden").getQuotas().get(0).getLimit()).isEqualTo(77);
            for (String rule : List.of("shared-rate", "shared-slots")) {
                assertThat(List.of(node.served(1, rule, "flood"), node.served(1, rule, "quiet")))
                        .as(rule)
                        .containsExactly(0L, 1L);
            }
            assertThat(node.warnings()).isEmpty();
        }
    }

    @Test
    void expiredRowsGoAndLiveOnesStay() {
        NodeBuilder builder = builder("r: {limit: 1/day}");
        try (Node node = builder.plain()) {
            node.served(1, "r", "k");
        }
        assertThat(SQL.number("SELECT count(*) FROM " + buckets
                        + " WHERE keep_until_seconds - extract(epoch FROM now()) BETWEEN 86400 AND 2 * 86400"))
                .isOne();
        SQL.run("INSERT INTO " + buckets + " SELECT 'old' || n, '', n FROM generate_series(1, 2200) n; INSERT INTO "
                + schema + ".ratelimit_nodes VALUES ('x', 'old', 1)");
        try (Node node = builder.plain()) {
            Waits.until(
                    "they are gone",
                    () -> SQL.run("SELECT id FROM " + buckets + " WHERE id LIKE 'old%' UNION SELECT node FROM " + schema
                                    + ".ratelimit_nodes WHERE node = 'old'")
                            .isEmpty());
            assertThat(node.served(1, "r", "k")).isZero();
        }
    }
}
