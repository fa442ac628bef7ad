package dev.ratelimit.billing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Billing;
import dev.ratelimit.Quota;
import dev.ratelimit.Statement;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.PostgresProcess;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.TestClock;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.HexFormat;
import java.util.List;
import org.assertj.core.groups.Tuple;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.core.io.ClassPathResource;

/** A ledger and a journal as format 2 stores them. Every later release must read them as this test does, so the file is never written again. */
class LedgerFormatTest {
    static final String RULE =
            "tokens: {billed: true, key: user, algorithm: fixed-window, limit: 10/month, plans: {pro: 20/month overage 5}}";

    @TempDir
    private Path journal;

    /** Each line has a kind, a name, and for all but a statement's id the bytes in hex. */
    private static List<String[]> recorded(String kind) throws IOException {
        return new ClassPathResource("ledger-format-2.txt")
                .getContentAsString(StandardCharsets.UTF_8)
                .lines()
                .map(line -> line.split(" "))
                .filter(line -> line[0].equals(kind))
                .toList();
    }

    @Test
    void onRedis() throws IOException {
        try (RedisProcess redis = new RedisProcess("appendonly yes", "appendfsync no").start()) {
            for (String[] line : recorded("redis")) {
                redis.cli()
                        .run("SET", line[1], new String(HexFormat.of().parseHex(line[2]), StandardCharsets.ISO_8859_1));
            }
            for (String[] line : recorded("listed")) {
                redis.cli().run("ZADD", line[1], 0, line[2]);
            }
            assertOpensWhole(Node.withRules(RULE).redis(redis.url()).set("ratelimit.store=redis"), "redis");
        }
    }

    @Test
    void onPostgres() throws IOException {
        try (PostgresProcess postgres = new PostgresProcess("fsync = off").start()) {
            postgres.sql()
                    .run(new ClassPathResource("release-1/schema.sql").getContentAsString(StandardCharsets.UTF_8));
            for (String[] line : recorded("postgres")) {
                postgres.sql()
                        .run("INSERT INTO ratelimit_buckets VALUES ('%s', decode('%s', 'hex'), 9999999999)"
                                .formatted(line[1], line[2]));
            }
            assertOpensWhole(
                    Node.withRules(RULE)
                            .set(
                                    "ratelimit.store=postgres",
                                    "ratelimit.postgres.url=" + postgres.sql().url()),
                    "postgres");
        }
    }

    private void assertOpensWhole(NodeBuilder builder, String store) throws IOException {
        for (String[] line : recorded(store + "-journal")) {
            Files.write(journal.resolve(line[1]), HexFormat.of().parseHex(line[2]));
        }
        TestClock clock = new TestClock();
        clock.set(Instant.parse("2030-02-07T00:01:00Z"));
        try (Node node = builder.clock(clock)
                .set("ratelimit.namespace=format", "ratelimit.plan=claim:plan", "ratelimit.billing.journal=" + journal)
                .plain()) {
            Billing billing = node.bean(Billing.class);
            List<String[]> ids = recorded(store + "-id");
            assertThat(BillingTest.all(node))
                    .extracting(
                            Statement::getId,
                            Statement::getCustomer,
                            Statement::getPlan,
                            Statement::getUsed,
                            Statement::getCreditUsed,
                            Statement::getOverage,
                            Statement::getExcess,
                            Statement::getAdjusted)
                    .containsExactly(
                            Tuple.tuple(ids.get(0)[1], "Müller", "pro", 40L, 4L, 5L, 11L, 0L),
                            Tuple.tuple(ids.get(1)[1], "Müller", "pro", 29L, 9L, 0L, 0L, -2L));
            assertThat(billing.grant("tokens", "Müller", "spent", 4, null)).isFalse();
            assertThat(billing.adjust("tokens", "Müller", "sorry", -2, "Again")).isFalse();
            assertThat(node.limiter().tryAcquire("tokens", "Müller", 2).getQuotas())
                    .extracting(Quota::getLimit)
                    .containsExactly(20L);
            assertThat(billing.revoke("tokens", "Müller", "open")).isEqualTo(39);
        }
    }
}
