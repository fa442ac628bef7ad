package dev.ratelimit.postgres;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.SharedPostgres;
import dev.ratelimit.testing.SharedRedis;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.core.io.ClassPathResource;

/** A rule picks its store. */
class TwoStoresTest {
    private static final String CALLER = "ip=127.0.0.1";

    private static NodeBuilder builder(StoreKind global, String rules) {
        return global.withRules(rules)
                .set("ratelimit.postgres.url=" + SharedPostgres.SQL.url())
                .clock(new TestClock());
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aRefusalInOneStoreCostsNothingInAnother(Server server) {
        try (Node node = builder(StoreKind.REDIS, """
    rate: {match: [/a, /b], key: ip, limit: 4/day}
    money: {match: [/b, /c], key: ip, limit: 3/day, store: postgres}
    own: {match: /**, key: ip, limit: 50/day, store: memory}
    """).on(server).web()) {
            assertThat(node.statuses(2, "/c")).containsOnly(200);
            assertThat(node.statuses(3, "/b")).containsExactly(200, 429, 429);
            assertThat(node.left("rate", CALLER)).containsExactly(3L);
            node.statuses(3, "/a");
            node.limiter().attempt("money").caller("ip", "127.0.0.1").reset();
            assertThat(node.statuses(3, "/b")).containsOnly(429);
            assertThat(Stream.of("rate", "money", "own")
                            .map(rule -> node.left(rule, CALLER).get(0)))
                    .containsExactly(0L, 3L, 44L);
            assertThat(node.count("ratelimit.sources", "rule", "money", "source", "postgres"))
                    .isGreaterThanOrEqualTo(4);
            assertThat(node.count("ratelimit.sources", "rule", "own", "source", "memory"))
                    .isEqualTo(6);
            assertThat(node.bean(MeterRegistry.class)
                            .get("ratelimit.postgres.latency")
                            .timer()
                            .count())
                    .isPositive();
            assertThat(node.warnings()).isEmpty();
        }
    }

    @Test
    void underAGlobalStoreInMemoryOnlyThatRuleAndTheOverridesAreShared() {
        NodeBuilder builder =
                builder(StoreKind.MEMORY, "{own: {limit: 2/day}, money: {limit: 2/day, store: postgres}}");
        try (Node one = builder.plain();
                Node other = builder.plain()) {
            assertThat(Stream.of("own", "money").map(rule -> one.served(3, rule, "k") + other.served(3, rule, "k")))
                    .containsExactly(4L, 2L);
            one.bean(RateLimitAdmin.class).changeRule("money", Map.of("limit", "9/day"), null, "");
            Waits.until("the other node has it", () -> other.served(1, "money", "k") == 1);
        }
    }

    @Test
    void aLeaseIsBoughtFromTheRulesOwnStore() {
        try (Node node = builder(StoreKind.REDIS, "r: {limit: 2000/day, lease: 10s, store: postgres}")
                .plain()) {
            assertThat(node.served(2500, "r", "k")).isEqualTo(2000);
            assertThat(node.count("ratelimit.sources", "source", "lease")).isPositive();
            assertThat(node.count("ratelimit.sources", "source", "redis")).isZero();
        }
    }

    @Test
    void settingsThatCanHaveNoEffectAreReported() {
        try (Node node = builder(StoreKind.REDIS, "r: {limit: 2/day}").plain()) {
            assertThat(node.warnings()).singleElement().asString().contains("ratelimit.postgres", "store: postgres");
            Map<String, Rule> moved;
            try (Node other = builder(StoreKind.REDIS, "r: {limit: 2/day, store: postgres}")
                    .plain()) {
                moved = other.bean(Rulebook.class).configured();
            }
            assertThatThrownBy(() -> node.bean(Rulebook.class).reload(moved))
                    .hasMessageContainingAll("rules.r.store", "Restart");
        }
        try (Node node = builder(StoreKind.POSTGRES, "r: {limit: 4/day, scope: global}")
                .set(
                        "ratelimit.region.name=eu",
                        "ratelimit.region.shares.eu=1",
                        "ratelimit.region.shares.us=1",
                        "ratelimit.region.coordinator=" + SharedRedis.URL)
                .plain()) {
            assertThat(node.served(4, "r", "k")).isEqualTo(2);
            assertThat(node.warnings()).singleElement().asString().contains("stay fixed");
        }
        assertThatThrownBy(() -> builder(StoreKind.MEMORY, "r: {limit: adaptive, store: postgres}")
                        .plain())
                .hasStackTraceContaining("rules.r.store");
    }

    @Test
    void theManualsExampleUsesBoth() throws IOException {
        try (Node node = builder(StoreKind.REDIS, "")
                .yaml(new ClassPathResource("two-stores.yml").getContentAsString(StandardCharsets.UTF_8))
                .plain()) {
            assertThat(node.served(1, "rate", "k") + node.served(1, "quota", "k"))
                    .isEqualTo(2);
            assertThat(Stream.of("redis", "postgres").map(store -> node.count("ratelimit.sources", "source", store)))
                    .containsOnly(1.0);
            assertThat(node.warnings()).isEmpty();
        }
    }
}
