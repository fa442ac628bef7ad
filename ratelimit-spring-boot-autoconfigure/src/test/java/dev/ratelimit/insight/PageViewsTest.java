package dev.ratelimit.insight;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Billing;
import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The answers that the operators' page shows. The sample app tests the page itself, in a browser. */
class PageViewsTest {
    private static final String AT = "/actuator/ratelimitpage/views/";
    private static final String RULES = """
            api: {match: /api/**, key: "header:User", limit: [5/min, 9 concurrent], algorithm: fixed-window, plans: {pro: 50/min}}
            pair: {match: /pair, key: ["header:User", ip], limit: 1/day, ban: 1h}
            queue: {match: /queue, key: "header:User", limit: 10/2s, algorithm: leaky-bucket, max-wait: 700ms}
            hello: {match: /hello, key: ip, limit: 1/day}
            pool: {match: /pool, limit: adaptive}
            tokens: {billed: true, ledger: '${spring.application.name}', algorithm: fixed-window, key: "header:Org", limit: 100/month, plans: {pro: 1000/month}}
            """;

    private final TestClock clock = new TestClock();

    private NodeBuilder builder(StoreKind store, String rules) {
        return store.withRules(rules)
                .clock(clock)
                .set(
                        "management.endpoints.web.exposure.include=*",
                        "ratelimit.plan=header:Plan",
                        "ratelimit.insight.enabled=true");
    }

    private static Object read(Node node, String view, String path) {
        return InsightTest.json(node, AT + view, path);
    }

    private static String preview(String rule, String settings) {
        return "rule/preview?rule=" + rule + "&settings="
                + URLEncoder.encode(settings.replace('\'', '"'), StandardCharsets.UTF_8);
    }

    @ParameterizedTest
    @EnumSource
    void aBareNameFindsWhatEachRuleKnowsAndSaysWhatCouldNotBeSearched(StoreKind store) {
        try (Node node = builder(store, RULES).web()) {
            node.statuses(3, "/pair", "User", "ann");
            node.statuses(2, "/hello");
            node.statuses(7, "/api/x", "User", "ann", "Plan", "pro");
            node.limiter().attempt("tokens").key("acme").plan("pro").cost(600).acquire();
            node.bean(Billing.class).grant("tokens", "acme", "g", 400, null);

            assertThat(read(node, "overview/rules", "$.rules[:3].rule")).isEqualTo(List.of("pair", "hello", "api"));
            String ann = "caller/search?caller=ann";
            assertThat(read(node, ann, "$.callers[*].caller")).isEqualTo(List.of("header:user=ann"));
            assertThat(read(node, ann, "$.callers[0].rules[*].rule")).isEqualTo(List.of("pair", "api"));
            assertThat(read(node, ann, "$.callers[0].rules[0].counts[0].bannedFor"))
                    .isEqualTo("PT1H");
            assertThat(read(node, ann, "$.callers[0].rules[0].refusals[*].count"))
                    .isEqualTo(List.of(2));
            assertThat(read(node, ann, "$.callers[0].rules[1].counts[0].quotas[0].left"))
                    .isEqualTo(43);
            assertThat(read(node, ann, "$.callers[0].unused")).isEqualTo(List.of("queue"));
            assertThat(read(node, ann, "$.otherKeys[*].rule")).isEqualTo(List.of("hello"));
            assertThat(read(node, "caller/search?caller=bm8%3D", "$.callers")).isEqualTo(List.of());

            clock.advance(Duration.ofDays(40));
            assertThat(read(node, "caller/search?caller=acme", "$.callers[*].rules[*].bill.running"))
                    .asString()
                    .contains("\"allowance\":1000", "\"creditLeft\":400", "\"plan\":\"pro\"");
        }
    }

    @Test
    void aPreviewPutsEachCallerToTheLimitsThatItsYamlHas() {
        try (Node node = builder(StoreKind.MEMORY, RULES)
                .set("ratelimit.insight.reveal=header:User")
                .web()) {
            for (String user : List.of("ann", "own")) {
                node.statuses(4, "/api/x", "User", user);
            }
            node.statuses(8, "/api/x", "User", "bob", "Plan", "pro");
            node.bean(RateLimitAdmin.class).override("api", "header:User=own", "100/min", null, "a contract");

            String ofTheRule = preview("api", "{'limit': '3/h, 9 concurrent'}");
            assertThat(read(node, ofTheRule, "$.replay.callers[*].caller")).isEqualTo(List.of("header:user=ann"));
            assertThat(read(node, ofTheRule, "$.replay.refusedShare")).isEqualTo(1.0 / 16);
            assertThat(read(node, preview("api", "{'plans.pro': '6/min'}"), "$.replay.callers[*].refused"))
                    .isEqualTo(List.of(2));
            assertThat(read(node, preview("api", "{'key': 'ip'}"), "$.replay.unknown"))
                    .asString()
                    .contains("what the rule counts");
            assertThat(read(node, "rule/settings?rule=api", "$.version")).isEqualTo(0);
            node.bean(RateLimitAdmin.class).forget("header:User=ann");
            assertThat(read(node, ofTheRule, "$.replay.notes")).asString().contains("leaves out 4 of the requests");

            try (Node deployed = new NodeBuilder()
                    .set("ratelimit.store=memory", "ratelimit.plan=header:Plan")
                    .yaml((String) read(node, ofTheRule, "$.yaml"))
                    .yaml((String) read(node, preview("pool", "{'limit': 'adaptive max 50'}"), "$.yaml"))
                    .plain()) {
                assertThat(deployed.served(4, "api", "ann")).isEqualTo(3);
            }
        }
    }

    @Test
    void aPreviewDoesNotReplayTrafficThatAnEarlierKeyHasCounted() {
        try (Node node = builder(StoreKind.MEMORY, RULES).web()) {
            node.statuses(4, "/api/x", "User", "ann");
            node.bean(RateLimitAdmin.class).changeRule("api", Map.of("key", "ip"), null, "names are made up");
            String stricter = preview("api", "{'limit': '3/min'}");
            assertThat(read(node, stricter, "$.replay.unknown")).asString().contains("was changed in this time");

            clock.advance(Duration.ofMinutes(10));
            node.statuses(4, "/api/x");
            assertThat(read(node, stricter, "$.replay.callers[*].caller")).isEqualTo(List.of("ip=127.0.0.1"));
        }
    }

    @ParameterizedTest
    @EnumSource
    void aCallerHasRoomOnlyIfARealCallFits(StoreKind store) {
        String rules = RULES + "heavy: {match: /heavy, key: 'header:User', limit: 10/day, cost: 4}";
        try (Node node = builder(store, rules).web()) {
            String counts = "$.callers[0].rules[0].counts[0]['refused', 'refusesCostly']";
            node.get("/heavy", "User", "ann");
            assertThat(read(node, "caller/search?caller=ann", counts))
                    .isEqualTo(Map.of("refused", false, "refusesCostly", false));
            assertThat(node.statuses(2, "/heavy", "User", "ann")).containsExactly(200, 429);
            assertThat(read(node, "caller/search?caller=ann", counts))
                    .isEqualTo(Map.of("refused", true, "refusesCostly", true));
            assertThat(InsightTest.<Boolean>json(node, "/actuator/ratelimit/heavy?caller=header:User=ann", "$.allowed"))
                    .isFalse();

            node.limiter().attempt("tokens").key("acme").plan("pro").cost(600).acquire();
            assertThat(read(node, "caller/search?caller=acme", counts))
                    .isEqualTo(Map.of("refused", false, "refusesCostly", true));
            node.bean(Billing.class).grant("tokens", "acme", "g", 200, null);
            assertThat(read(node, "caller/search?caller=acme", counts))
                    .isEqualTo(Map.of("refused", false, "refusesCostly", false));
        }
    }

    @Test
    void aCallerKeepsTheirPlanThroughAnOverrideAndThroughAJobsCall() {
        try (Node node = builder(StoreKind.MEMORY, RULES).web()) {
            RateLimitAdmin admin = node.bean(RateLimitAdmin.class);
            admin.override("api", "header:User=bob", "70/min", null, "a trial");
            node.statuses(8, "/api/x", "User", "bob", "Plan", "Pro");
            admin.override("api", "header:User=bob", null, null, "it has ended");

            assertThat(read(node, "caller/search?caller=bob", "$.callers[0].rules[0].plan"))
                    .isEqualTo("pro");
            assertThat(read(node, preview("api", "{'limit': '6/min'}"), "$.replay.callersAffected"))
                    .isEqualTo(0);

            node.limiter().attempt("tokens").key("acme").plan("pro").cost(500).acquire();
            node.limiter().attempt("tokens").key("acme").acquire();
            assertThat(read(node, preview("tokens", "{'limit': '90/month'}"), "$.replay.callersAffected"))
                    .isEqualTo(0);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aBlocksRefusalsCountUnderNoRuleAndAreFoundByEachName(StoreKind store) {
        String rules = RULES + "all: {match: /**, key: global, limit: 999/min}";
        try (Node node =
                builder(store, rules).set("ratelimit.trusted-proxies=127.0.0.1").web()) {
            node.bean(RateLimitAdmin.class).block(List.of("ip=203.0.113.0/24"), Duration.ofDays(1), "scraping");
            assertThat(node.statuses(3, "/pair", "User", "fay", "X-Forwarded-For", "203.0.113.9"))
                    .containsOnly(429);
            node.statuses(2, "/api/x", "User", "gus", "X-Forwarded-For", "203.0.113.10");

            Map.of("203.0.113.0/24", 5, "203.0.113.9", 3, "203.0.113.10", 2, "fay", 3)
                    .forEach((name, times) -> assertThat(
                                    read(node, "caller/search?caller=" + name, "$.callers[*].blocked[*].count"))
                            .as(name)
                            .isEqualTo(List.of(times)));
            assertThat(read(node, "overview/rules", "$['refused', 'blocked']"))
                    .isEqualTo(Map.of("refused", 0, "blocked", 5));
            assertThat(read(node, "overview/callers", "$.callers[?(@.refused > 0)].caller"))
                    .isEqualTo(List.of("ip=203.0.113.0/24"));

            node.bean(RateLimitAdmin.class).block(List.of("ip=203.0.113.9"), null, "the worst of them");
            assertThat(read(node, "caller/search?caller=203.0.113.9", "$.callers[0].entries[*].caller"))
                    .isEqualTo(List.of("ip=203.0.113.9", "ip=203.0.113.0/24"));

            node.bean(RateLimitAdmin.class).forget("header:User=fay");
            assertThat(read(node, "caller/search?caller=fay", "$.callers")).isEqualTo(List.of());
        }
    }

    @Test
    void aRangesRefusalsAreFoundByWhoSharesTheRule() {
        String rules = "shared: {match: /**, fair-by: 'header:Org', limit: 999/min}";
        try (Node node = builder(StoreKind.MEMORY, rules).web()) {
            node.bean(RateLimitAdmin.class).block(List.of("ip=127.0.0.0/24"), Duration.ofDays(1), "scraping");
            assertThat(node.statuses(3, "/api/x", "Org", "acme")).containsOnly(429);

            assertThat(read(node, "caller/search?caller=acme", "$.callers[*].blocked[*].count"))
                    .isEqualTo(List.of(3));
        }
    }

    @Test
    void withoutInsightABlocksRefusalsStillCountUnderNoRule() {
        try (Node node = builder(StoreKind.MEMORY, RULES)
                .set("ratelimit.insight.enabled=false")
                .web()) {
            node.statuses(3, "/hello");
            node.bean(RateLimitAdmin.class).block(List.of("ip=127.0.0.1"), Duration.ofDays(1), "scraping");
            assertThat(node.statuses(5, "/api/x", "User", "ann")).containsOnly(429);

            assertThat(read(node, "overview/rules", "$.refused")).isEqualTo(2);
        }
    }

    @Test
    void aPreviewWarnsOfAnotherBillingPeriodAndOfAFreshCount() {
        try (Node node = builder(StoreKind.MEMORY, RULES).web()) {
            node.limiter().attempt("tokens").key("acme").plan("pro").acquire();
            String override = "caller/override?rule=tokens&caller=header:Org=acme&limit=";
            for (String moves : List.of(override + "50/day", preview("tokens", "{'plans.pro': '50/day'}"))) {
                assertThat(read(node, moves, "$.notes[0]")).asString().contains("1 month become periods of 1 day");
                assertThat(read(node, moves, "$.irreversible")).isNotNull();
            }
            for (String keeps : List.of("50/month", "50/day,1000/month", "0/min", "unlimited")) {
                assertThat(read(node, override + keeps, "$.irreversible"))
                        .as(keeps)
                        .isNull();
            }
            node.bean(RateLimitAdmin.class).override("tokens", "header:Org=acme", "50/day", null, "a trial");
            assertThat(read(node, "caller/present-override?rule=tokens&caller=header:Org=acme", "$.notes[0]"))
                    .asString()
                    .contains("billing period");

            assertThat(read(node, preview("tokens", "{'mode': 'disabled'}"), "$.notes[0]"))
                    .asString()
                    .contains("bills nothing");
            assertThat(read(node, preview("hello", "{'limit': '2/day'}"), "$.notes"))
                    .isEqualTo(List.of());
            assertThat(read(node, preview("shut", "{'match': '/**', 'limit': '0/min'}"), "$.notes[0]"))
                    .asString()
                    .contains("login page");
            assertThat(read(node, preview("hello", "{'limit': '2/h'}"), "$.notes[0]"))
                    .asString()
                    .contains("doesn't count against 2/1h");
        }
    }

    @Test
    void aRefusalIsFoundThoughTheNodeThatMadeItKeptNoTotalsOfAllRules() {
        try (RedisProcess redis = new RedisProcess().start()) {
            NodeBuilder builder = builder(StoreKind.REDIS, "hello: {match: /hello, key: ip, limit: 1/day}")
                    .redis(redis.url())
                    .set("ratelimit.namespace=shop");
            try (Node earlier = builder.web()) {
                earlier.statuses(2, "/hello");
            }
            // The first release wrote only each rule's own summaries.
            List<String> totals =
                    redis.cli().keys("*" + Digests.of("shop\nall rules\nINSIGHT", Digests.BUCKET_CHARS) + "*");
            assertThat(totals).isNotEmpty();
            totals.forEach(key -> redis.cli().run("DEL", key));

            try (Node node = builder.web()) {
                assertThat(read(node, "caller/search?caller=127.0.0.1", "$.callers[0].rules[0].refusals[*].count"))
                        .isEqualTo(List.of(1));
            }
        }
    }

    @Test
    void aQuotaIsFoundUnderAPlanWithAnotherPeriodThoughNobodyKnowsThePlan() {
        String rules = "api: {match: /api/**, key: 'header:User', limit: 5/min, plans: {team: 9/min, pro: 50/30d}}";
        try (Node node = builder(StoreKind.MEMORY, rules)
                .set("ratelimit.insight.enabled=false")
                .web()) {
            node.statuses(8, "/api/x", "User", "bob", "Plan", "pro");
            node.statuses(2, "/api/x", "User", "ann");

            String bob = "caller/search?caller=bob";
            assertThat(read(node, bob, "$.callers[*].rules[*].counts[*].quotas[*].left"))
                    .isEqualTo(List.of(42));
            assertThat(read(node, bob, "$.callers[0].rules[0]['plan', 'planIs']"))
                    .isEqualTo(Map.of("plan", "pro", "planIs", "unknown"));
            assertThat(read(node, "caller/search?caller=ann", "$.callers[0].rules[0].plan"))
                    .isNull();
        }
    }

    @Test
    void aPreviewOfACallersChangeSaysWhatItReplacesAndChangesNothing() {
        try (Node node = builder(StoreKind.MEMORY, RULES).web()) {
            node.statuses(8, "/api/x", "User", "bob", "Plan", "pro");
            node.limiter().attempt("tokens").key("acme").acquire();
            node.bean(RateLimitAdmin.class).block(List.of("ip=203.0.113.7"), Duration.ofDays(1), "scraping");

            String override = "caller/override?rule=api&caller=header:User=bob&plan=pro&limit=6/min";
            assertThat(read(node, override, "$.before")).isEqualTo(List.of("50/1m"));
            assertThat(read(node, override, "$.after")).isEqualTo(List.of("6/1m"));
            assertThat(read(node, override, "$.replay.callers[*].refused")).isEqualTo(List.of(2));
            assertThat(read(node, "rule/settings?rule=api", "$.overrideCount")).isEqualTo(0);

            String block = "caller/entry?caller=ip=203.0.113.7&action=block&expiresIn=";
            assertThat(read(node, block + "1h", "$.changesNothing")).isEqualTo(true);
            assertThat(read(node, block + "7d", "$.changesNothing")).isEqualTo(false);
            assertThat(read(node, "caller/entries", "$.entries[*].expiresIn")).isEqualTo(List.of("PT24H"));

            assertThat(node.get(AT + "caller/forget?caller=header:Org=acme").status())
                    .as("a customer with use in the running period")
                    .isEqualTo(400);
            assertThat(node.bean(Billing.class).statement("tokens", "acme").getUsed())
                    .isEqualTo(1);
        }
    }

    @ParameterizedTest
    @EnumSource
    void addedUseIsChargedUnderTheLimitsInForceAsItsPreviewSays(StoreKind store) {
        try (Node node = builder(store, RULES).web()) {
            Billing billing = node.bean(Billing.class);
            RateLimitAdmin admin = node.bean(RateLimitAdmin.class);
            node.limiter().attempt("tokens").key("acme").plan("pro").cost(1000).acquire();
            billing.grant("tokens", "acme", "g", 5, null);
            String preview = "caller/adjustment?rule=tokens&caller=acme&units=200&id=";
            String figures = "$.after['used', 'creditUsed', 'excess']";
            assertThat(read(node, preview + "a", figures))
                    .isEqualTo(Map.of("used", 1200, "creditUsed", 5, "excess", 195));

            admin.override("tokens", "header:Org=acme", "5000/month", Duration.ofHours(1), "a contract");
            assertThat(read(node, preview + "a", figures))
                    .isEqualTo(Map.of("used", 1200, "creditUsed", 0, "excess", 0));
            assertThat(billing.adjust("tokens", "acme", "a", 200, "an import")).isTrue();
            assertThat(billing.statement("tokens", "acme"))
                    .extracting("used", "allowance", "creditLeft", "excess", "plan")
                    .containsExactly(1200L, 5000L, 5L, 0L, "pro");
            assertThat(read(node, preview + "a", "$.isNew")).isEqualTo(false);

            admin.override("tokens", "header:Org=acme", null, null, "it has ended");
            billing.adjust("tokens", "acme", "b", 7, "an import");
            assertThat(billing.statement("tokens", "acme"))
                    .extracting("allowance", "creditUsed", "excess")
                    .containsExactly(1000L, 5L, 2L);
            assertThat(node.get(AT + "caller/grant?rule=tokens&caller=acme&id=h&units=5&expiresAt=2001-01-01")
                            .body())
                    .contains("in the past");
        }
    }

    @Test
    void aBillHasThePlanAndTheAllowanceOfNowThoughNothingWasServedUnderThem() {
        try (Node node = builder(StoreKind.MEMORY, RULES).web()) {
            RateLimitAdmin admin = node.bean(RateLimitAdmin.class);
            String bill = "caller/bill?rule=tokens&caller=acme";
            node.limiter().attempt("tokens").key("acme").plan("pro").cost(800).acquire();
            assertThat(read(node, bill, "$.inForce.plan")).isEqualTo("pro");
            assertThat(node.limiter()
                            .attempt("tokens")
                            .key("acme")
                            .plan(null)
                            .acquire()
                            .isAllowed())
                    .isFalse();
            assertThat(read(node, bill, "$.inForce.plan")).isNull();
            assertThat(read(node, bill, "$.inForce.allowance")).isEqualTo(100);

            admin.changeRule("tokens", Map.of("limit", "60/month"), null, "smaller");
            assertThat(read(node, bill, "$.inForce.allowance")).isEqualTo(60);
            admin.override("tokens", "header:Org=acme", "5000/month", null, "a contract");
            assertThat(read(node, bill, "$.inForce.allowance")).isEqualTo(5000);
            admin.override("tokens", "header:Org=acme", null, null, "it has ended");
            assertThat(read(node, bill, "$.inForce.allowance")).isEqualTo(60);
            assertThat(read(node, bill, "$.running.allowance")).isEqualTo(1000);
        }
    }

    @Test
    void aPreviewSaysWhatBecomesOfTheRuleWhenItsSettingsEnd() {
        try (Node node = builder(StoreKind.MEMORY, RULES).web()) {
            RateLimitAdmin admin = node.bean(RateLimitAdmin.class);
            admin.changeRule("tmp", Map.of("limit", "1/h", "match", "/tmp/**"), Duration.ofMinutes(15), "a flood");
            String edit = preview("tmp", "{'limit': '2/h'}");
            assertThat(read(node, edit, "$.expiresIn")).isEqualTo("PT15M");
            assertThat(read(node, edit, "$.later")).isEqualTo(List.of(Map.of("in", "PT15M", "endsRule", true)));

            admin.changeRule("hello", Map.of("limit", "400/h"), Duration.ofMinutes(15), "a sale");
            admin.changeRule("hello", Map.of("limit", "8/h"), null, "for good");
            assertThat(read(node, "rule/preview?rule=hello&restore=1", "$.later"))
                    .isEqualTo(List.of(Map.of(
                            "in", "PT15M", "before", Map.of("limit", "400/h"), "after", Map.of("limit", "1/day"))));
            assertThat(read(node, "rule/settings?rule=hello", "$.history[*].lifetimes"))
                    .isEqualTo(List.of(Map.of(), Map.of("limit", "PT15M")));
            String forAnHour = preview("hello", "{'limit': '9/h'}") + "&expiresIn=1h";
            assertThat(read(node, forAnHour, "$.later[*].after.limit")).isEqualTo(List.of("8/h"));
            assertThat(read(node, forAnHour + "&action=override", "$.later[*].after.limit"))
                    .isEqualTo(List.of("1/day"));
        }
    }

    @Test
    void aPreviewRefusesNobodyWhoIsExempt() {
        try (Node node = builder(StoreKind.MEMORY, RULES).web()) {
            for (String address : List.of("203.0.113.50", "198.51.100.7", "192.0.2.1")) {
                IntStream.range(0, 4)
                        .forEach(i -> node.limiter()
                                .attempt("hello")
                                .caller("ip", address)
                                .acquire());
            }
            node.bean(RateLimitAdmin.class).exempt(List.of("ip=203.0.113.50", "ip=198.51.100.0/24"), null, "partners");

            String edit = preview("hello", "{'limit': '2/h'}");
            assertThat(read(node, edit, "$.replay.callers[*].caller")).isEqualTo(List.of("ip=192.0.2.1"));
            assertThat(read(node, edit, "$.replay.callersAffected")).isEqualTo(1);
            assertThat(read(node, "caller/search?caller=192.0.2.0/24", "$.otherKeys[*].rule"))
                    .isEqualTo(List.of("hello"));
            assertThat(node.get(AT + "rule/traffic?rule=hello").body())
                    .contains("192.0.2.1")
                    .doesNotContain("suggestion");
        }
    }

    @Test
    void thePageShowsNothingOfAnEndpointThatIsNotExposed() {
        NodeBuilder builder = builder(StoreKind.MEMORY, RULES);
        try (Node node = builder.set("management.endpoints.web.exposure.include=ratelimitpage")
                .web()) {
            assertThat(node.get(AT + "overview/rules").body()).contains("needs the endpoint ratelimit.");
        }
        try (Node node = builder.set("management.endpoints.web.exposure.include=ratelimitpage,ratelimit")
                .web()) {
            assertThat(node.get(AT + "caller/search?caller=ann").body())
                    .contains("needs the endpoint ratelimitcallers");
            assertThat(node.get(AT + "rule/settings?rule=api").body())
                    .contains("5/min")
                    .doesNotContain("history");
            Map.of(
                            "overview/rules?next=x", "no whole number",
                            "overview/rules?window=9d", "ratelimit.insight.keep",
                            "overview/all", "is no view",
                            "rule/settings?rule=nope", "no rule named",
                            "rule/settings", "name",
                            "rule/preview?rule=api&settings=x", "not a map",
                            "rule/preview?rule=api&restore=7", "no version 7")
                    .forEach((view, cause) -> assertThat(node.get(AT + view))
                            .satisfies(reply -> assertThat(reply.status() + reply.body())
                                    .startsWith("400")
                                    .contains(cause)));
        }
    }

    @Test
    @Tag("tools")
    void answersStaySmallWithTenThousandRulesAndTwoHundredThousandBlocks() {
        NodeBuilder builder = builder(StoreKind.REDIS, "api: {limit: 1/day}");
        IntStream.range(1, 10_000).forEach(i -> builder.set("ratelimit.rules.r" + i + ".limit=1/day"));
        try (Node node = builder.web()) {
            for (int batch = 0; batch < 20; batch++) {
                int from = batch * 10_000;
                node.bean(RateLimitAdmin.class)
                        .block(
                                IntStream.range(from, from + 10_000)
                                        .mapToObj(i -> "user=u" + i)
                                        .toList(),
                                Duration.ofHours(1),
                                "a list");
            }
            IntStream.range(1, 10_000).forEach(i -> node.served(1, "r" + i, "ann"));
            node.served(3, "r7777", "ann");

            assertThat(read(node, "overview/rules", "$.rules[0].rule")).isEqualTo("r7777");
            assertThat(read(node, "caller/entries", "$.blocks")).isEqualTo(200_000);
            assertThat(read(node, "caller/search?caller=u123456", "$.callers[0].entries[0].action"))
                    .isEqualTo("block");
            assertThat(read(node, "caller/search?caller=ann", "$.callers[0].rules[0].refusals[0].count"))
                    .isEqualTo(3);
            assertThat(read(node, "caller/search?caller=ann", "$.notes"))
                    .asString()
                    .contains("100 of 10000 rules");
            for (String view : List.of(
                    "overview/status",
                    "overview/rules?window=1h",
                    "overview/callers",
                    "caller/entries",
                    "caller/search?caller=ann",
                    "rule/settings?rule=r1",
                    "rule/traffic?rule=r1",
                    preview("r1", "{'limit': '2/day'}"))) {
                assertThat(node.get(AT + view))
                        .satisfies(reply -> assertThat(reply.status()).isEqualTo(200))
                        .satisfies(reply -> assertThat(reply.body().length()).isLessThan(150_000));
            }
        }
    }
}
