package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.SharedPostgres;
import dev.ratelimit.testing.Sql;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

/** A server or a firewall closes a connection that is idle. */
@ExtendWith(OutputCaptureExtension.class)
class ClosedConnectionsTest {
    private static final String RULE = "r: {limit: 100/day, on-failure: closed}";

    private static long remainingAfterACall(Node node) {
        return node.limiter().tryAcquire("r", "k").getQuotas().get(0).getRemaining();
    }

    @Test
    void redisIsConnectedAnewWithNoOutage(CapturedOutput output) {
        try (RedisProcess redis = new RedisProcess().start();
                Node node = Node.withRules(RULE).redis(redis.url()).plain()) {
            node.served(1, "r", "k");
            redis.cli().run("CLIENT", "KILL", "TYPE", "normal");
            Waits.until("it has connected again", () -> redis.cli().info("connected_clients:") > 1);

            assertThat(remainingAfterACall(node)).isEqualTo(98);
            assertThat(output).doesNotContain("degraded");
        }
    }

    @Test
    void postgresRunsTheCallOnANewConnectionAndOnlyOnce(CapturedOutput output) throws IOException {
        int port =
                URI.create(SharedPostgres.SQL.url().substring("jdbc:".length())).getPort();
        try (FaultyLink link = new FaultyLink(port);
                Node node = Node.withRules(RULE)
                        .set(
                                "ratelimit.store=postgres",
                                "ratelimit.postgres.url=" + Sql.at(link.port()).url())
                        .plain()) {
            node.served(1, "r", "k");
            link.cut();

            assertThat(remainingAfterACall(node)).isEqualTo(98);
            node.bean(RateLimitAdmin.class).changeRule("r", Map.of("limit", "7/day"), null, "");
            assertThat(node.bean(Rulebook.class).applied()).hasSize(1);
            assertThat(output).doesNotContain("degraded");
        }
    }

    @Test
    void postgresAnswersACallWhoseCommitHadLandedAndDoesNotRunItAgain() throws IOException {
        Sql sql = SharedPostgres.SQL;
        String schema = "s" + UUID.randomUUID().toString().replace("-", "");
        String versions = "SELECT xmin::text FROM " + schema + ".ratelimit_buckets WHERE id ~ '^.{16}:.{8}$'";
        try (FaultyLink link = new FaultyLink(
                        URI.create(sql.url().substring("jdbc:".length())).getPort());
                Node node = Node.withRules(RULE)
                        .set(
                                "ratelimit.store=postgres",
                                "ratelimit.postgres.schema=" + schema,
                                "ratelimit.postgres.url=" + Sql.at(link.port()).url())
                        .plain()) {
            node.served(5, "r", "k");
            List<String> before = sql.run(versions);
            link.dropReplies(true);
            CompletableFuture<Decision> call =
                    node.limiter().attempt("r").key("k").acquireAsync();
            Waits.until("the commit has landed", () -> !sql.run(versions).equals(before));
            link.dropReplies(false);
            link.cut();

            assertThat(call.join().getQuotas().get(0).getRemaining()).isEqualTo(94);
            assertThat(remainingAfterACall(node)).isEqualTo(93);
        }
    }
}
