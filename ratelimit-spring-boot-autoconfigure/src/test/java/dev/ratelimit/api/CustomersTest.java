package dev.ratelimit.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Attempt;
import dev.ratelimit.Decision;
import dev.ratelimit.LimitResolver;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

/** Naming a customer from code, showing and clearing their use, and giving them limits of their own. */
@ExtendWith(OutputCaptureExtension.class)
class CustomersTest {
    private static final String RULES = """
            org: {match: /org, key: ["header:Org | ip", "lower(header:Model)", global], limit: 2/day, plans: {pro: 5/day, anonymous: 1/day}, ban: 1h}
            strict: {key: user, limit: 2/day, missing-key: refuse}
            open: {limit: 2/day, on-failure: open}
            closed: {limit: 2/day, on-failure: closed}
            """;

    private static long remaining(Decision decision) {
        return decision.getQuotas().get(0).getRemaining();
    }

    @Test
    void aWorkerSpendsTheBucketOfARequestWithTheSameValues() {
        try (Node node = StoreKind.REDIS
                .withRules(RULES)
                .set("ratelimit.plan=header:Plan", "ratelimit.trusted-proxies=127.0.0.1")
                .clock(new TestClock())
                .web()) {
            Attempt model = node.limiter().attempt("org").caller(" HEADER:model", "Big ");
            assertThat(remaining(model.caller("header:Org", "acme")
                            .plan("PRO")
                            .cost(3)
                            .acquire()))
                    .isEqualTo(2);
            assertThat(node.get("/org", "Org", "acme", "Model", "big", "Plan", "pro")
                            .remaining())
                    .isEqualTo("1");

            assertThat(remaining(model.caller("ip", "2001:db8::1").acquire()))
                    .as("no plan, so the rule's own limit")
                    .isOne();
            assertThat(node.get("/org", "X-Forwarded-For", "2001:db8::2", "Model", "big", "Plan", "none")
                            .remaining())
                    .isEqualTo("0");
        }
    }

    @Test
    void aCallerThatDoesNotFitNamesThePartsOfTheKey() {
        try (Node node = StoreKind.MEMORY
                .withRules(RULES)
                .set("ratelimit.plan=header:Plan")
                .plain()) {
            Attempt org = node.limiter().attempt("org").caller("header:Org", "acme");
            for (Attempt wrong :
                    List.of(org, org.caller("claim:org", "a"), org.caller("org", "a"), org.caller("header:org", "b"))) {
                assertThatThrownBy(wrong::acquire)
                        .isInstanceOf(IllegalArgumentException.class)
                        .hasMessageContaining("[header:org | ip, lower(header:model), global]");
                // One part alone is enough for a reset.
                if (!wrong.equals(org)) {
                    assertThatThrownBy(wrong::reset).isInstanceOf(IllegalArgumentException.class);
                }
                assertThatThrownBy(wrong.acquireAsync()::join).hasCauseInstanceOf(IllegalArgumentException.class);
            }
            assertThatThrownBy(() -> org.key("k")).hasMessageContaining("not both");
            assertThat(node.limiter().attempt("strict").acquire().getReason()).isEqualTo(Decision.Reason.MISSING_KEY);
            assertThat(node.limiter()
                            .attempt("strict")
                            .caller("user", " ")
                            .peek()
                            .getReason())
                    .isEqualTo(Decision.Reason.MISSING_KEY);
        }
    }

    @ParameterizedTest
    @EnumSource(StoreKind.class)
    void aPeekChangesNothingAndAResetClearsCountAndBan(StoreKind store) {
        try (Node node = store.withRules(RULES)
                .set("ratelimit.plan=header:Plan")
                .clock(new TestClock())
                .plain()) {
            Attempt acme =
                    node.limiter().attempt("org").caller("header:Org", "acme").caller("header:Model", "m");
            assertThat(List.of(remaining(acme.peek()), remaining(acme.cost(2).acquire())))
                    .containsExactly(2L, 0L);
            assertThat(Stream.of(acme.peek(), acme.peek(), acme.cost(3).peek()).map(Decision::getReason))
                    .containsExactly(Decision.Reason.LIMIT, Decision.Reason.LIMIT, Decision.Reason.NEVER_FITS);
            assertThat(node.count("ratelimit.decisions")).isOne();

            assertThat(Stream.of(acme.acquire(), acme.peek()).map(Decision::getReason))
                    .containsOnly(Decision.Reason.BANNED);
            acme.reset();
            Decision afresh = acme.acquire();
            assertThat(List.of(afresh.getReason(), afresh.isApproximate(), remaining(afresh)))
                    .isEqualTo(List.of(Decision.Reason.ALLOWED, false, 1L));
        }
    }

    @Test
    void inAnOutageAPeekFollowsThePolicyAndAResetSaysThatItFailed() {
        try (RedisProcess redis = new RedisProcess().start();
                Node node = Node.withRules(RULES)
                        .redis(redis.url())
                        .set("ratelimit.plan=header:Plan")
                        .clock(new TestClock())
                        .plain()) {
            Attempt local = node.limiter().attempt("strict").key("k");
            local.acquire();
            redis.kill();

            List<Decision> peeks = Stream.of(
                            local,
                            node.limiter().attempt("open"),
                            node.limiter().attempt("closed"))
                    .map(Attempt::peek)
                    .toList();
            assertThat(peeks)
                    .allMatch(Decision::isApproximate)
                    .extracting(Decision::getReason)
                    .containsExactly(Decision.Reason.ALLOWED, Decision.Reason.ALLOWED, Decision.Reason.UNAVAILABLE);
            assertThat(remaining(local.peek())).isOne();
            assertThatThrownBy(local::reset)
                    .isInstanceOf(IllegalStateException.class)
                    .hasMessageContaining("this node only");
            assertThat(remaining(local.peek())).isEqualTo(2);
        }
    }

    @Test
    void aResolverIsToldThePlanAndItsMistakesFallThroughToIt(CapturedOutput log) {
        TestClock clock = new TestClock();
        LimitResolver table = request -> switch (request.getKey()) {
            case "good" -> "pro".equals(request.getPlan()) ? "50/day" : null;
            case "typo" -> "50/dya\nFORGED";
            default -> throw new IllegalStateException("the database is away");
        };
        try (Node node = StoreKind.MEMORY
                .withRules(RULES)
                .set("ratelimit.plan=header:Plan")
                .clock(clock)
                .bean("table", LimitResolver.class, table)
                .plain()) {
            Attempt pro = node.limiter().attempt("org").plan("pro");
            assertThat(Stream.of("good", "typo", "typo", "broken")
                            .map(key ->
                                    pro.key(key).acquire().getQuotas().get(0).getLimit()))
                    .containsExactly(50L, 5L, 5L, 5L);
            assertThat(node.count("ratelimit.resolver.failures", "rule", "org")).isEqualTo(3);
            assertThat(log.getAll())
                    .containsOnlyOnce("This is logged once a minute")
                    .contains("returned '50/dya?FORGED' for rule 'org'");

            clock.advance(Duration.ofMinutes(1));
            pro.key("broken").acquire();
            assertThat(log.getAll()).contains("the database is away");
        }
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = ';',
            quoteCharacter = '"',
            value = {
                "notify-at: [80]; notify-at: '80' is not a percentage",
                "notify-at: [150%]; from 1% to 100%",
                "notify-at: 80%, algorithm: leaky-bucket; has no quota to use up",
                "failure-statuses: 401; Set count: failures",
                "failure-statuses: [4xx, 600], count: failures; '600' is not a status",
                "missing-key: deny; MissingKey.deny",
                "exempt: ['role:']; has no name",
                "exempt: ADMIN; write role:NAME or authority:NAME",
                "max-wait: 2; max-wait: '2' is not a duration"
            })
    void aMistakeInASettingStopsStartUp(String setting, String message) {
        assertThatThrownBy(Node.withRules("r: {limit: 1/s, " + setting + "}")::plain)
                .hasStackTraceContaining(message);
    }
}
