package dev.ratelimit.billing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Billing;
import dev.ratelimit.Statement;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.SharedPostgres;
import dev.ratelimit.testing.SharedRedis;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.HexFormat;
import org.assertj.core.groups.Tuple;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.core.io.ClassPathResource;

/** A wallet as format 1 stores it, in hex. Every later release must read it as this test does, so the file is never written again. */
class WalletFormatTest {

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void whatFormatOneStoredIsStillBilled(StoreKind store) throws IOException {
        String[] recorded = new ClassPathResource("wallet-format-1.txt")
                .getContentAsString(StandardCharsets.UTF_8)
                .strip()
                .split("\n");
        TestClock clock = new TestClock();
        clock.set(Instant.parse("2030-02-07T00:00:00Z"));
        // The first node makes the tables.
        store.withRules("r.limit: 1/s").plain().close();
        if (store == StoreKind.REDIS) {
            String bytes = new String(HexFormat.of().parseHex(recorded[2]), StandardCharsets.ISO_8859_1);
            SharedRedis.CLI.run("SET", "rl1:{" + recorded[1] + "}" + recorded[0], bytes);
            SharedRedis.CLI.run("ZADD", "rl1:{" + recorded[0] + "}customers", 0, recorded[1]);
        } else {
            SharedPostgres.SQL.run("INSERT INTO ratelimit_buckets VALUES ('%s/%s', decode('%s', 'hex'), 9999999999)"
                    .formatted((Object[]) recorded));
        }
        try (Node node = store.withRules(BillingTest.RULE.formatted("10/month overage 100"))
                .clock(clock)
                .yaml("ratelimit.rules.tokens.ledger: wallet-format/tokens")
                .set("ratelimit.namespace=wallet-format")
                .plain()) {
            Billing billing = node.bean(Billing.class);
            assertThat(BillingTest.all(node))
                    .extracting(
                            Statement::getId,
                            Statement::getCustomer,
                            Statement::getUsed,
                            Statement::getCreditUsed,
                            Statement::getOverage)
                    .containsExactly(
                            Tuple.tuple(recorded[3], "Müller", 20L, 4L, 6L),
                            Tuple.tuple(recorded[4], "Müller", 13L, 3L, 0L));
            assertThat(billing.grant("tokens", "Müller", "spent", 4, null)).isFalse();
            node.limiter().tryAcquire("tokens", "Müller", 2);
            assertThat(billing.revoke("tokens", "Müller", "open")).isEqualTo(45);
        }
    }
}
