package dev.ratelimit.billing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Billing;
import dev.ratelimit.Statement;
import dev.ratelimit.internal.billing.BillingUpkeep;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.SharedRedis;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** No edit of the configuration makes money vanish. */
class RenamingTest {
    private static final String RULE = "%s: {billed: true, key: '%s', algorithm: fixed-window, limit: 10/month%s}";

    private final String rule = "r" + UUID.randomUUID().toString().substring(0, 8);
    private final String application = UUID.randomUUID().toString();

    private NodeBuilder builder(StoreKind store, String name, String ruleName, String key, String more) {
        return store.withRules(RULE.formatted(ruleName, key, more))
                .clock(new TestClock())
                .set("spring.application.name=" + name);
    }

    private Statement sell(StoreKind store) {
        try (Node node = builder(store, application, rule, "header:Org", "").plain()) {
            node.bean(Billing.class).grant(rule, "acme", "pay", 50, null);
            node.served(12, rule, "acme");
            return node.bean(Billing.class).statement(rule, "acme");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void aLedgerOutlastsAnotherKeySourceAndNamedOnesANewName(StoreKind store) {
        Statement before = sell(store);
        try (Node node = builder(store, application, rule, "claim:org", "").plain()) {
            assertThat(node.bean(Billing.class).statement(rule, "acme")).isEqualTo(before);
        }
        try (Node node = builder(store, "renamed", "other", "user", ", ledger: " + application + "/" + rule)
                .plain()) {
            assertThat(node.bean(Billing.class).statement("other", "acme")).isEqualTo(before);
        }
    }

    @ParameterizedTest
    @Tag("tools")
    @CsvSource({"REDIS,true", "POSTGRES,false"})
    void aNewNameStopsStartUpUnlessALiveNodeUsesTheOldLedger(StoreKind store, boolean renamesRule) {
        sell(store);
        NodeBuilder renamed = builder(
                store, renamesRule ? application : "new-" + application, renamesRule ? "new" + rule : rule, "user", "");
        assertThatThrownBy(renamed::plain)
                .hasStackTraceContaining("write ledger: " + application + "/" + rule + " on that rule");
        try (Node live = builder(store, application, rule, "user", "").plain();
                Node beside = renamed.plain()) {
            assertThat(beside.bean(Billing.class).grants(renamesRule ? "new" + rule : rule, "acme"))
                    .isEmpty();
            assertThat(live.bean(Billing.class).grants(rule, "acme")).hasSize(1);
            assertThat(beside.bean(BillingUpkeep.class).problem()).isNull();

            live.close();
            Waits.until(
                    "the end of a rolling deployment is noticed",
                    () -> String.valueOf(beside.bean(BillingUpkeep.class).problem())
                            .contains("write ledger: " + application + "/" + rule + " on the rule"));
        }
    }

    @Test
    @Tag("tools")
    void aNewNameIsNotBlamedOnARuleThatHasNoCustomerYet() {
        String unused = RULE.formatted("unused", "user", "");
        String name = "spring.application.name=" + application;
        sell(StoreKind.REDIS);
        StoreKind.REDIS
                .withRules(unused + "\n" + RULE.formatted(rule, "user", ""))
                .set(name)
                .plain()
                .close();
        String rules =
                String.join("\n", unused, RULE.formatted("renamed", "user", ""), RULE.formatted("added", "user", ""));
        assertThatThrownBy(
                        StoreKind.REDIS.withRules(rules).clock(new TestClock()).set(name)::plain)
                .hasStackTraceContaining("would begin an empty one: 'added', 'renamed'.");
    }

    @Test
    void aStoreThatNobodyNamedStopsStartUp() {
        assertThatThrownBy(() -> Node.withRules(RULE.formatted(rule, "user", ""))
                        .redis(SharedRedis.URL)
                        .plain())
                .hasStackTraceContaining("its store is auto");
    }

    @Test
    void aJournalThatCannotBeWrittenStopsStartUp(@TempDir Path folder) throws IOException {
        Path file = Files.createFile(folder.resolve("file"));
        assertThatThrownBy(() -> builder(StoreKind.REDIS, application, rule, "user", "")
                        .set("ratelimit.billing.journal=" + file)
                        .plain())
                .hasStackTraceContaining("ratelimit.billing.journal: The folder");
    }
}
