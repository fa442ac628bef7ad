package dev.ratelimit.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

/** What is accepted and has no effect says so once, with the fix. */
@ExtendWith(OutputCaptureExtension.class)
class WarningsTest {
    @ParameterizedTest
    @CsvSource(
            delimiter = ';',
            value = {
                "limit: 1/s; instances=2; each of the 2 nodes serves the whole limit",
                "limit: 1/s; redis.url=redis://127.0.0.1:1; Remove one of the two",
                "limit: 1/s; forwarded-header=Forwarded; Set ratelimit.trusted-proxies",
                "limit: 1/s; trusted-proxies=0.0.0.0/0; List only your proxies",
                "limit: 1/day; zone=Europe/Berlin; algorithm: fixed-window",
                "limit: 1/s; health.degraded-status=DEGRADED; health.status.order",
                "limit: 1/s, match: GRPC /shop.Orders/*; enabled=true; No match for GRPC applies",
                "limit: 1/s, match: stomp /app/**; enabled=true; No match for STOMP applies",
                "limit: 1/s; graphql.rule=r; Spring serves no GraphQL here",
                "limit: 1/s, key: ip | user; enabled=true; Put it last",
                "limit: 1/s, match: /a, missing-key: refuse; enabled=true; so missing-key never applies",
                "limit: 1 concurrent, cost: 2; enabled=true; Add a rate",
                "limit: 1/s, count: successes, reset-on-success: true; enabled=true; never reached",
                "limit: 1/s, match: /api/**, except: /status; enabled=true; Write the whole path",
                "limit: 9/s, match: GET /a, costs: {POST: 2}; enabled=true; Add the method to match",
                "limit: adaptive, match: /api/**, priorities: {critical: /pay}; enabled=true; widen match"
            })
    void atStartUp(String rule, String property, String fix, CapturedOutput output) {
        try (Node node = StoreKind.MEMORY
                .withRules("r: {" + rule + "}")
                .set("ratelimit." + property)
                .plain()) {
            assertThat(node.warnings()).singleElement().asString().contains(fix);
            assertThat(output).containsOnlyOnce(fix);
        }
    }

    @Test
    void aKeyThatNeverHasAValueIsListedUntilItHasOne(CapturedOutput output) {
        try (Node node = StoreKind.MEMORY
                .withRules("r: {match: /a, key: 'header:X-Key | ip', limit: 99/s}")
                .set("management.endpoints.web.exposure.include=ratelimit")
                .web()) {
            node.statuses(30, "/a");
            assertThat(JsonPath.<List<String>>read(
                            node.get("/actuator/ratelimit").body(), "$.warnings"))
                    .singleElement()
                    .asString()
                    .contains("header:x-key", "counted by ip");
            assertThat(output).containsOnlyOnce("had no value for");
            node.get("/a", "X-Key", "k");
            assertThat(node.warnings()).isEmpty();
        }
    }

    @Test
    void codeThatLumpsItsCallersOrCannotKnowAnOutcome() {
        try (Node node = StoreKind.MEMORY
                .withRules("{r: {limit: 9/s}, failures: {limit: 9/s, count: failures}}")
                .plain()) {
            node.limiter().attempt("r").acquire();
            node.served(1, "failures", "k");
            assertThat(node.warnings())
                    .satisfiesExactly(
                            text -> assertThat(text).contains("share one bucket"),
                            text -> assertThat(text).contains("settle(0)"));
        }
    }

    @Test
    void aBilledKeyThatLooksLikeASecret() {
        try (Node node = StoreKind.MEMORY
                .withRules(
                        "r: {limit: 9/month, billed: true, store: memory, algorithm: fixed-window, key: 'header:X-API-Key'}")
                .plain()) {
            assertThat(node.warnings()).anyMatch(text -> text.contains("header:x-api-key looks like a secret"));
        }
    }

    @ParameterizedTest
    @CsvSource({"max-wait: 1s, never waits", "count: failures, every message is a success"})
    void whatAStompMessageCannotDo(String setting, String cause) {
        try (Node node = StoreKind.MEMORY
                .withRules("r: {limit: 9/s, match: STOMP /app/**, " + setting + "}")
                .plain()) {
            assertThat(node.warnings()).anyMatch(text -> text.contains(cause));
        }
    }

    @Test
    void aFullMemoryStore(CapturedOutput output) {
        try (Node node = StoreKind.MEMORY
                .withRules("r: {limit: 9/day}")
                .set("ratelimit.memory.capacity=1000")
                .plain()) {
            IntStream.range(0, 1000).forEach(i -> node.served(1, "r", "k" + i));
            assertThat(node.warnings()).isEmpty();
            IntStream.range(1000, 1200).forEach(i -> node.served(1, "r", "k" + i));
            assertThat(node.count("ratelimit.memory.evictions")).isEqualTo(200);
            assertThat(output).containsOnlyOnce("Raise ratelimit.memory.capacity");
        }
    }

    @Test
    void aRedisThatForgets(CapturedOutput output) {
        try (RedisProcess redis = new RedisProcess().start();
                Node node =
                        Node.withRules("r: {limit: 9/day}").redis(redis.url()).plain()) {
            assertThat(node.count("ratelimit.store.resets")).isZero();
            Waits.until(
                    "a heartbeat has landed",
                    () -> !redis.cli().keys("*witness").isEmpty());
            redis.cli().run("FLUSHALL");
            Waits.until("a heartbeat finds it", () -> output.getAll().contains("has lost its data"));
            assertThat(node.warnings()).isNotEmpty();
            assertThat(node.count("ratelimit.store.resets")).isOne();
            assertThat(output).containsOnlyOnce("has lost its data");
        }
    }
}
