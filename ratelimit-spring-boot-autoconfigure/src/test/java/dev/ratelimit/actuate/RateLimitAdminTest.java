package dev.ratelimit.actuate;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.time.Duration;
import java.util.ConcurrentModificationException;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

@ExtendWith(OutputCaptureExtension.class)
class RateLimitAdminTest {

    private static final String RULES = "jobs: {limit: 2/day}";

    @Test
    void codeCanDoWhatTheEndpointsCan(CapturedOutput output) {
        try (Node node = StoreKind.MEMORY.withRules(RULES).plain()) {
            RateLimitAdmin admin = node.bean(RateLimitAdmin.class);

            assertThat(admin.changeRule("jobs", Map.of("limit", "3/day"), null, "growth"))
                    .isOne();
            assertThatThrownBy(() -> admin.changeRule("jobs", 0, Map.of("limit", "9/day"), null, ""))
                    .isInstanceOf(ConcurrentModificationException.class);
            assertThat(node.served(5, "jobs", "a")).isEqualTo(3);
            admin.reset("jobs", "key=a");
            assertThat(admin.restoreRule("jobs", 0, "")).isEqualTo(2);
            assertThat(node.served(5, "jobs", "a")).isEqualTo(2);

            admin.override("jobs", "key=b", "4/day", Duration.ofHours(1), "");
            admin.override("jobs", "key=c", "4/day", null, "");
            admin.override("jobs", "key=c", null, null, "");
            admin.block(List.of("key=d", "key=e", "key=f"), null, "abuse");
            admin.exempt("key=e", null, "");
            assertThat(List.of(admin.lift("key=e", "block"), admin.lift("key=f"), admin.lift("key=f")))
                    .containsExactly(true, true, false);
            assertThat(Stream.of("b", "c", "d", "e", "f").map(key -> (long) node.served(5, "jobs", key)))
                    .containsExactly(4L, 2L, 0L, 5L, 2L);

            assertThatThrownBy(() -> admin.block("key=a", Duration.ZERO, ""))
                    .isInstanceOf(IllegalArgumentException.class);
            assertThat(output)
                    .contains("list of 3 callers: the application blocked them until removed, because 'abuse'");
        }
    }

    @Test
    void anApplicationThatIsSwitchedOffStartsAndNoChangeSeemsToBeMade() {
        try (Node node = Node.withRules(RULES).set("ratelimit.enabled=false").plain()) {
            assertThatThrownBy(() -> node.bean(RateLimitAdmin.class).block("key=a", null, ""))
                    .isInstanceOf(IllegalStateException.class)
                    .hasMessageContaining("ratelimit.enabled is false");
        }
    }

    @Test
    void aNodeThatStartsInAnOutageRunsItsConfigurationAndCatchesUp() throws IOException {
        try (RedisProcess redis = new RedisProcess().start();
                FaultyLink link = new FaultyLink(redis.port())) {
            NodeBuilder builder = Node.withRules(RULES)
                    .set(
                            "ratelimit.namespace=outage",
                            "ratelimit.instances=1",
                            "ratelimit.redis.connect-timeout=200ms");
            try (Node node = builder.redis(redis.url()).plain()) {
                node.bean(RateLimitAdmin.class).changeRule("jobs", Map.of("limit", "7/day"), null, "");
            }
            link.dropReplies(true);
            try (Node node = builder.redis(link.url()).plain()) {
                assertThat(node.served(9, "jobs", "a")).isEqualTo(2);
                assertThatThrownBy(() -> node.bean(RateLimitAdmin.class).block("key=b", null, ""))
                        .isInstanceOf(IllegalStateException.class);
                assertThatThrownBy(() -> node.bean(RateLimitAdmin.class).forget("key=b"))
                        .isInstanceOf(IllegalStateException.class);

                link.dropReplies(false);
                link.cut();
                Waits.until(
                        "it has caught up",
                        () -> !node.bean(Rulebook.class).applied().isEmpty());
                assertThat(node.served(9, "jobs", "b")).isEqualTo(7);
            }
        }
    }

    @Test
    void aDeployThatMakesAChangeWrongStartsAndSaysSoInHealth() {
        NodeBuilder builder = StoreKind.REDIS.withRules(RULES);
        try (Node node = builder.plain()) {
            node.bean(RateLimitAdmin.class).changeRule("jobs", Map.of("limit", "7/day burst 9"), null, "");
        }
        try (Node node = builder.set(
                        "ratelimit.rules.jobs.algorithm=fixed-window", "management.endpoint.health.show-details=always")
                .web()) {
            assertThat(node.get("/actuator/health/rateLimit").body())
                    .contains("Version 1 of rule 'jobs' can't be applied");
            assertThat(node.limiter()
                            .attempt("jobs")
                            .key("a")
                            .peek()
                            .getQuotas()
                            .get(0)
                            .getLimit())
                    .isEqualTo(2);
        }
    }
}
