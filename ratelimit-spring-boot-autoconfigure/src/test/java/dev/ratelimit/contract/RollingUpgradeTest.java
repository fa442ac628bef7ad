package dev.ratelimit.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeProcess;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.PostgresProcess;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A node of the latest release beside one of this build. */
@Tag("tools")
class RollingUpgradeTest {
    private static final String RULES = """
            bucket: {match: /bucket, key: "header:K", limit: 200/366d}
            fixed: {match: /fixed, key: ip, limit: 200/day, algorithm: fixed-window}
            window: {match: /window, key: [method, route], limit: 200/day, algorithm: sliding-window}
            log: {match: /log, key: "lower(param:k)", limit: 200/day, algorithm: sliding-log}
            leaky: {match: /leaky, limit: 1/day, algorithm: leaky-bucket, max-wait: 0s}
            banning: {match: /banning, limit: 1/day, ban: 30d}
            slots: {match: /slots, key: global, limit: 1 concurrent}
            overridden: {match: /overridden, limit: 10/day}
            """;

    @Test
    void oldAndNewNodesShareBucketsInRedis() throws IOException {
        try (RedisProcess redis = new RedisProcess().start()) {
            assertShared("redis", redis.url());
        }
    }

    @Test
    void oldAndNewNodesShareBucketsInPostgres() throws IOException {
        try (PostgresProcess postgres = new PostgresProcess().start()) {
            assertShared("postgres", postgres.sql().url());
        }
    }

    private static void assertShared(String store, String url) throws IOException {
        // A zone where it is about noon, so that no day ends during the test.
        String[] properties = {
            "ratelimit.store=" + store,
            "ratelimit." + store + ".url=" + url,
            "ratelimit.namespace=upgrade",
            "ratelimit.zone="
                    + ZoneOffset.ofHours(12 - LocalTime.now(ZoneOffset.UTC).getHour())
        };
        try (NodeProcess old = NodeProcess.start(
                        Jvm.classpathOfRelease(Path.of("../target/release/ratelimit.jar")), RULES, properties);
                Node fresh = Node.withRules(RULES).set(properties).web()) {
            for (String path : List.of("/bucket", "/fixed", "/window", "/log?k=A", "/leaky")) {
                assertThat(Parallel.count(
                                16,
                                500,
                                i -> (i % 2 == 0 ? old : fresh)
                                                .get(path, "K", "a")
                                                .status()
                                        == 200))
                        .as(path)
                        .isEqualTo(path.equals("/leaky") ? 1 : 200);
            }
            old.statuses(2, "/banning");
            assertThat(Long.parseLong(fresh.get("/banning").header("Retry-After")))
                    .isGreaterThan(Duration.ofDays(29).toSeconds());
            try (Decision slot = fresh.limiter().attempt("slots").acquire()) {
                assertThat(List.of(slot.isAllowed(), old.get("/slots").status()))
                        .containsExactly(true, 429);
            }
            assertThat(old.get("/slots").status()).isEqualTo(200);
            fresh.bean(RateLimitAdmin.class).changeRule("overridden", Map.of("limit", "77/day"), null, "");
            Waits.until(
                    "the old node follows the override",
                    () -> old.get("/overridden").header("X-RateLimit-Limit").equals("77"));
            Waits.until("the nodes count each other", () -> fresh.gauge("ratelimit.instances") == 2);
            assertThat(fresh.count("ratelimit.fallbacks")).isZero();
        }
    }
}
