package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.Decision;
import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

@ExtendWith(OutputCaptureExtension.class)
class OutageTest {
    @AutoClose
    private final RedisProcess redis = new RedisProcess().start();

    private NodeBuilder builder(String rules) {
        return Node.withRules(rules).redis(redis.url()).set("ratelimit.timeout=1s");
    }

    private void takeAway(Node node) {
        redis.cli().run("CONFIG", "SET", "maxmemory", 1);
        Waits.until("it is degraded", node::isDegraded);
    }

    private void bringBack(Node node) {
        redis.cli().run("CONFIG", "SET", "maxmemory", 0);
        Waits.until("it has recovered", () -> !node.isDegraded());
    }

    @Test
    void anOutageIsLoggedOnceAndNotChargedAfterwards(CapturedOutput output) {
        try (Node node = builder("r: {limit: 5/day}").plain()) {
            redis.kill();
            assertThat(node.served(1000, "r", "k")).isEqualTo(5);
            // Long enough for several attempts to connect, and their timers, to run out.
            Waits.sleep(Duration.ofMillis(2500));
            redis.start();
            Waits.until(
                    "it has recovered",
                    () -> !node.isDegraded()
                            && output.getAll().contains("has recovered")
                            && output.getAll().contains("has lost its data"));
            assertThat(node.limiter().tryAcquire("r", "k").getQuotas().get(0).getRemaining())
                    .isEqualTo(4);
            assertThat(output)
                    .containsOnlyOnce("Rate limiting is degraded")
                    .containsOnlyOnce("Rate limiting has recovered")
                    .doesNotContain("ERROR");
            assertThat(output.getAll().lines().filter(line -> line.contains("WARN")))
                    .as("the outage, and that Redis came back empty")
                    .hasSize(2);
        }
    }

    @Test
    void aCallWhoseReplyWasLostIsNotSentAgain() throws IOException {
        try (FaultyLink link = new FaultyLink(redis.port());
                Node node = builder("r: {limit: 1000/day, on-failure: open}")
                        .redis(link.url())
                        .plain()) {
            link.dropReplies(true);
            assertThat(Parallel.count(50, 500, i -> node.served(1, "r", "k") == 1))
                    .isEqualTo(500);
            Waits.until("it is degraded", node::isDegraded);
            link.dropReplies(false);
            Waits.until("it has recovered", () -> !node.isDegraded());
            assertThat(node.limiter().tryAcquire("r", "k", 0).getQuotas().get(0).getRemaining())
                    .as("only what was on the wire")
                    .isGreaterThanOrEqualTo(950);
        }
    }

    @Test
    void flappingGivesNoFreshAllowanceAndAShareIsAtLeastOne() {
        try (Node node = builder("{r: {limit: 40/day}, tiny: {limit: 2/day}}")
                .set("ratelimit.instances=4")
                .plain()) {
            takeAway(node);
            assertThat(List.of(node.served(30, "r", "k"), node.served(3, "tiny", "k")))
                    .containsExactly(10L, 1L);
            bringBack(node);
            takeAway(node);
            assertThat(node.served(30, "r", "k")).isZero();
        }
    }

    @Test
    void nodesThatStartDuringAnOutageTakeAQuarterEachUntilTheyAreCounted() {
        redis.kill();
        NodeBuilder builder = builder("r: {limit: 100/day}");
        try (Node one = builder.plain();
                Node other = builder.plain()) {
            assertThat(List.of(one.served(100, "r", "k"), other.served(100, "r", "k")))
                    .containsOnly(25L);
            redis.start();
            Waits.until("they count two", () -> {
                one.served(1, "r", "busy");
                return one.gauge("ratelimit.instances") == 2;
            });
        }
    }

    @Test
    void aNodeHasCountedTheOthersBeforeItsFirstRequest() {
        NodeBuilder builder = builder("r: {limit: 100/day}").set("ratelimit.timeout=20s");
        try (Node one = builder.plain()) {
            assertThat(one.gauge("ratelimit.instances")).isOne();
            try (Node other = builder.plain()) {
                redis.kill();
                assertThat(other.served(100, "r", "k")).isEqualTo(50);
            }
        }
    }

    @Test
    void aRedisForTheLimiterAloneLeavesTheApplicationsHealthUp() {
        try (Node node = builder("r: {limit: 1/s}").web()) {
            redis.freeze();
            Http.Reply health = node.get("/actuator/health");
            assertThat(health.status()).isEqualTo(200);
            assertThat(JsonPath.<Map<String, Object>>read(health.body(), "$.components"))
                    .containsKey("rateLimit")
                    .doesNotContainKey("redis");
        }
    }

    @Test
    void knownBansAndRefusalsHoldUnderEveryPolicy() {
        TestClock clock = new TestClock();
        try (Node node = builder("{banning: {limit: 1/s, ban: 1h}, open: {limit: 1/day, on-failure: open}}")
                .clock(clock)
                .plain()) {
            Stream.of("banning", "open").forEach(rule -> node.served(2, rule, "k"));
            takeAway(node);
            clock.advance(Duration.ofMinutes(30));
            assertThat(node.limiter().tryAcquire("banning", "k").getRetryAfter())
                    .contains(Duration.ofMinutes(30));
            assertThat(node.served(1, "open", "k")).isZero();
            clock.advance(Duration.ofMinutes(30));
            assertThat(node.served(1, "banning", "k")).isOne();
        }
    }

    @Test
    void closedAnswers503WithNoQuotaHeaders() {
        try (Node node = builder("{r: {match: /a, limit: 5/day, on-failure: closed}, other: {match: /*, limit: 5/day}}")
                .web()) {
            takeAway(node);
            Http.Reply reply = node.get("/a");
            assertThat(List.of(reply.status(), reply.header("Retry-After"), reply.remaining()))
                    .isEqualTo(List.of(503, "1", ""));
            assertThat(reply.body()).contains("#temporary-reduced-capacity");
            assertThat(node.get("/b").remaining())
                    .as("the refused request cost nothing")
                    .isEqualTo("4");
        }
    }

    @Test
    @Tag("tools")
    void nodesLearnTheirNumberAsTheyComeAndGo() {
        NodeBuilder builder = builder("r: {limit: 1/s}");
        try (Node staying = builder.plain()) {
            try (Node leaving = builder.plain()) {
                Waits.until(
                        "both count two",
                        () -> staying.gauge("ratelimit.instances") + leaving.gauge("ratelimit.instances") == 4);
            }
            Waits.until("one is left", () -> staying.gauge("ratelimit.instances") == 1);
            assertThat(staying.isDegraded()).isFalse();
        }
    }

    @Test
    void shutdownFreesSlotsAndLeavesNoThreadOrConnection(CapturedOutput output) {
        Set<Thread> before = Thread.getAllStackTraces().keySet();
        NodeBuilder builder = builder("r: {limit: 1 concurrent}").set("ratelimit.timeout=20s");
        for (int run = 0; run < 2; run++) {
            Decision running;
            try (Node node = builder.plain()) {
                running = node.limiter().tryAcquire("r", "k");
            }
            assertThat(running.isAllowed()).isTrue();
        }
        Waits.until(
                "our threads end",
                () -> Thread.getAllStackTraces().keySet().stream()
                        .noneMatch(thread ->
                                !before.contains(thread) && thread.getName().startsWith("ratelimit-")));
        Waits.until("only this client is connected", () -> redis.cli().info("connected_clients:") == 1);
        assertThat(output).doesNotContain("degraded");
    }
}
