package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Certificate;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Ports;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import io.lettuce.core.resource.NettyCustomizer;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.data.redis.autoconfigure.ClientResourcesBuilderCustomizer;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

/** A fault in the set-up gives one line that names the cause and the fix, shows in health, and stops nothing. */
@ExtendWith(OutputCaptureExtension.class)
@Tag("tools")
class DiagnosisTest {
    private static void assertDiagnosed(NodeBuilder builder, CapturedOutput output, String cause, String fix) {
        try (Node node = builder.set("ratelimit.instances=1").web()) {
            Waits.until(
                    "health names it", () -> node.get("/actuator/health").body().contains(cause));
            // Long enough for several more attempts.
            Waits.sleep(Duration.ofMillis(1400));
            assertThat(node.statuses(3, "/a")).containsExactly(200, 200, 429);
            Http.Reply health = node.get("/actuator/health");
            assertThat(health.status()).isEqualTo(200);
            assertThat(health.body()).contains(fix);
            assertThat(output.getAll().lines().filter(line -> line.contains("WARN") || line.contains("ERROR")))
                    .singleElement()
                    .asString()
                    .contains(cause, fix);
            assertThat(output.getAll() + health.body()).doesNotContain("hunter2");
        }
    }

    private static NodeBuilder at(String url) {
        return Node.withRules("r: {match: /a, limit: 2/day}").redis(url);
    }

    @ParameterizedTest
    @CsvSource({
        ">other ~* +@all,refuses the credentials,Correct the user name",
        ">hunter2 ~* +@all -evalsha,denies a command,ACL LOG",
        ">hunter2 ~* +@all -mget,denies a command,ACL LOG",
        ">hunter2 ~* +@all -zadd,denies a command,ACL LOG",
        ">hunter2 ~* +@all -time,refuses TIME in scripts,ratelimit.redis.clock=application"
    })
    void aUserThatCannotWork(String acl, String cause, String fix, CapturedOutput output) {
        try (RedisProcess redis = new RedisProcess("user limiter on " + acl).start()) {
            assertDiagnosed(at("redis://limiter:hunter2@" + redis.address()), output, cause, fix);
        }
    }

    @Test
    void aRefusedPasswordWhoseFirstErrorIsLost(CapturedOutput output) {
        AtomicBoolean isFirst = new AtomicBoolean(true);
        NettyCustomizer hangsUpOnce = new NettyCustomizer() {
            @Override
            public void afterChannelInitialized(Channel channel) {
                if (isFirst.getAndSet(false)) {
                    channel.pipeline().addFirst(new ChannelInboundHandlerAdapter() {
                        @Override
                        public void channelActive(ChannelHandlerContext context) {
                            context.close();
                        }
                    });
                }
            }
        };
        try (RedisProcess redis = new RedisProcess("user limiter on >other ~* +@all").start()) {
            NodeBuilder builder = Node.withRules("r: {match: /a, limit: 2/day}")
                    .set(
                            "spring.data.redis.url=redis://limiter:hunter2@" + redis.address(),
                            "management.health.redis.enabled=false")
                    .bean(
                            "resources",
                            ClientResourcesBuilderCustomizer.class,
                            resources -> resources.nettyCustomizer(hangsUpOnce));
            assertDiagnosed(builder, output, "refuses the credentials", "Correct the user name");
            assertThat(isFirst).isFalse();
        }
    }

    @Test
    void aCertificateThatIsNotTrusted(@TempDir Path directory, CapturedOutput output) throws IOException {
        int port = Ports.free();
        try (RedisProcess redis =
                new RedisProcess(Certificate.create(directory, "server").serving(port)).start()) {
            assertDiagnosed(
                    at("rediss://127.0.0.1:" + port)
                            .set("ratelimit.redis.ssl.bundle=redis")
                            .set(Certificate.create(directory, "other").bundle()),
                    output,
                    "fails the TLS handshake",
                    "SSL bundle trusts");
            assertThat(redis.cli().keys("*")).isEmpty();
        }
    }

    @Test
    void aServerThatEvicts(CapturedOutput output) {
        try (RedisProcess redis = new RedisProcess("maxmemory-policy volatile-lru").start();
                Node node = at(redis.url()).plain()) {
            Waits.until(
                    "it has warned, and beaten twice more",
                    () -> output.getAll().contains("volatile-lru")
                            && redis.cli().info("cmdstat_zadd:calls=") > 2);
            assertThat(output).containsOnlyOnce("Set it to noeviction");
            assertThat(node.isDegraded()).isFalse();
        }
    }
}
