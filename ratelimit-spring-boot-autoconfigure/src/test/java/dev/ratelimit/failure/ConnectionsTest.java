package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.testing.Certificate;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.Ports;
import dev.ratelimit.testing.RedisCli;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.SentinelGroup;
import dev.ratelimit.testing.SharedRedis;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.RedisStaticMasterReplicaConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

class ConnectionsTest {
    private static final String RULE = "r: {limit: 2/day, on-failure: closed}";

    /** Everything that the documented ACL allows, read from the manual so that the two can't drift apart. */
    private static String documentedAcl() throws IOException {
        return Files.readAllLines(Path.of("../docs/redis.md")).stream()
                .filter(line -> line.startsWith("ACL SETUSER "))
                .findFirst()
                .orElseThrow()
                .replace("ACL SETUSER", "user");
    }

    @Test
    void theDocumentedAclSufficesAndTheDatabaseIsHonoured() throws IOException {
        try (RedisProcess redis = new RedisProcess(documentedAcl()).start();
                Node node = Node.withRules(RULE)
                        .set(
                                "spring.data.redis.host=127.0.0.1",
                                "spring.data.redis.port=" + redis.port(),
                                "spring.data.redis.username=ratelimit",
                                "spring.data.redis.password=PASSWORD",
                                "spring.data.redis.database=3")
                        .plain()) {
            assertThat(node.served(3, "r", "k")).isEqualTo(2);
            node.bean(RateLimitAdmin.class).changeRule("r", Map.of("limit", "5/day"), null, "");
            node.bean(RateLimitAdmin.class).restoreRule("r", 0, "");
            Waits.until(
                    "a heartbeat is stored",
                    () -> !new RedisCli(redis.url() + "/3").keys("*nodes").isEmpty());
            assertThat(redis.cli().keys("*")).isEmpty();
            assertThat(redis.cli().run("ACL", "LOG")).doesNotContain("context, lua");
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class StaticMasterReplica {
        @Bean
        LettuceConnectionFactory redisConnectionFactory() {
            URI redis = URI.create(SharedRedis.URL);
            return new LettuceConnectionFactory(
                    new RedisStaticMasterReplicaConfiguration(redis.getHost(), redis.getPort()));
        }
    }

    /** Only a private field of Spring's factory tells this set-up, so this fails on an upgrade that moves it. */
    @Test
    void aStaticMasterReplicaSetUpIsNotTakenForLocalhost() {
        try (Node node = Node.withRules(RULE).with(StaticMasterReplica.class).plain()) {
            assertThat(node.served(3, "r", "k")).isEqualTo(2);
        }
    }

    @Test
    void theApplicationsClockServesWhereTimeIsRefused() {
        try (RedisProcess redis = new RedisProcess("user default on nopass ~* +@all -time").start();
                Node node = Node.withRules(RULE)
                        .redis(redis.url())
                        .set("ratelimit.redis.clock=application")
                        .plain()) {
            assertThat(node.served(3, "r", "k")).isEqualTo(2);
        }
    }

    @Test
    void tlsComesFromAnSslBundle(@TempDir Path directory) throws IOException {
        Certificate certificate = Certificate.create(directory, "own");
        int port = Ports.free();
        try (RedisProcess redis = new RedisProcess(certificate.serving(port)).start();
                Node node = Node.withRules(RULE)
                        .set(
                                "spring.data.redis.host=127.0.0.1",
                                "spring.data.redis.port=" + port,
                                "spring.data.redis.ssl.bundle=redis")
                        .set(certificate.bundle())
                        .plain()) {
            assertThat(node.served(3, "r", "k")).isEqualTo(2);
            assertThat(redis.cli().keys("rl1:*")).isNotEmpty();
        }
    }

    @Test
    void aUrlCanTrustACertificateThatDoesNotNameItsHost(@TempDir Path directory) throws IOException {
        Certificate certificate = Certificate.create(directory, "own");
        int port = Ports.free();
        try (RedisProcess redis = new RedisProcess(certificate.serving(port)).start();
                Node node = Node.withRules(RULE)
                        .redis("rediss://localhost:" + port + "?verifyPeer=CA")
                        .set("ratelimit.redis.ssl.bundle=redis")
                        .set(certificate.bundle())
                        .plain()) {
            assertThat(node.served(3, "r", "k")).isEqualTo(2);
            assertThat(redis.cli().keys("rl1:*")).isNotEmpty();
        }
    }

    @Test
    void aUrlTakesAnSslBundleAndAnAclUser(@TempDir Path directory) throws IOException {
        Certificate certificate = Certificate.create(directory, "own");
        int port = Ports.free();
        try (RedisProcess redis = new RedisProcess(certificate.serving(port), documentedAcl()).start();
                Node node = Node.withRules(RULE)
                        .redis("rediss://ratelimit:PASSWORD@127.0.0.1:" + port)
                        .set("ratelimit.redis.ssl.bundle=redis")
                        .set(certificate.bundle())
                        .plain()) {
            assertThat(node.served(3, "r", "k")).isEqualTo(2);
            assertThat(redis.cli().run("CLIENT", "LIST")).contains("user=ratelimit");
        }
    }

    @Test
    void aUrlCanNameASentinelGroup() {
        try (SentinelGroup group = new SentinelGroup()) {
            String master = group.properties().stream()
                    .filter(property -> property.contains(".master="))
                    .findFirst()
                    .orElseThrow()
                    .split("=", 2)[1];
            try (Node node = Node.withRules(RULE)
                    .redis("redis-sentinel://" + group.sentinel().address() + "#" + master)
                    .plain()) {
                assertThat(node.served(3, "r", "k")).isEqualTo(2);
                assertThat(group.master().cli().keys("rl1:*")).isNotEmpty();
            }
        }
    }

    @Test
    void theLastMasterServesWhileNoSentinelDoes() {
        try (SentinelGroup group = new SentinelGroup();
                Node node = Node.withRules(RULE)
                        .set(group.properties().toArray(String[]::new))
                        .plain()) {
            node.served(1, "r", "k");
            group.sentinel().kill();
            group.master().cli().run("CLIENT", "KILL", "TYPE", "normal");
            Waits.until("it is served again", () -> node.served(1, "r", "other") == 1);
            assertThat(node.served(3, "r", "k")).isOne();
        }
    }

    @Test
    void aManualSentinelFailoverIsFollowedAndKeepsTheCounts() {
        try (SentinelGroup group = new SentinelGroup();
                Node node = Node.withRules(RULE)
                        .set(group.properties().toArray(String[]::new))
                        .plain()) {
            node.served(1, "r", "k");
            Waits.until(
                    "the count is replicated",
                    () -> !group.replica().cli().keys("rl1:{????????????????}*").isEmpty());
            group.forceFailover();
            Waits.until(
                    "it writes to the new master", () -> group.replica().cli().scriptCalls() > 2 && !node.isDegraded());
            assertThat(node.served(3, "r", "k")).isOne();
        }
    }

    @Test
    void jedisIsExactAndIsNotWaitedForWhenRedisFreezes() {
        try (RedisProcess redis = new RedisProcess().start();
                Node node = Node.withRules("r: {limit: 300/day}")
                        .set(
                                "spring.data.redis.url=" + redis.url(),
                                "spring.data.redis.client-type=jedis",
                                "spring.data.redis.timeout=10m",
                                "ratelimit.timeout=2s")
                        .plain()) {
            assertThat(node.bean(RedisConnectionFactory.class)).isInstanceOf(JedisConnectionFactory.class);
            redis.cli().run("SCRIPT", "FLUSH");
            assertThat(Parallel.count(32, 1000, i -> node.served(1, "r", "k") == 1))
                    .isEqualTo(300);
            assertThat(node.count("ratelimit.fallbacks")).isZero();
            redis.freeze();
            assertThat(Parallel.count(32, 1000, i -> node.served(1, "r", "other") == 1))
                    .isEqualTo(300);
            redis.thaw();
            Waits.until("it has recovered", () -> !node.isDegraded());
        }
    }

    @Test
    @EnabledForJreRange(minVersion = 21)
    void virtualThreadsAreExact() {
        try (Node node = StoreKind.REDIS
                .withRules("r: {match: /**, limit: 500/day}")
                .set("spring.threads.virtual.enabled=true")
                .web()) {
            assertThat(Parallel.count(200, 3000, i -> node.get("/api").status() == 200))
                    .isEqualTo(500);
        }
    }
}
