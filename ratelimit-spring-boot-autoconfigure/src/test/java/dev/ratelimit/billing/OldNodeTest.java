package dev.ratelimit.billing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.Billing;
import dev.ratelimit.Statement;
import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.NodeProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.Objects;
import java.util.stream.Stream;
import org.assertj.core.groups.Tuple;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A node of release 1 goes on writing wallets that have been imported, so this build must not bill beside it. */
@Tag("tools")
class OldNodeTest {
    private static final String REFUSAL = "earlier release";
    private static final String RULES =
            "tokens: {billed: true, match: /api/**, key: 'header:Org', algorithm: fixed-window, limit: 5/month overage 50}";

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void aNewNodeStartsOnlyWhenTheOldOneIsGoneAndShowsWhatThatBilled(StoreKind kind) throws IOException {
        try (OldStore store = OldStore.start(kind)) {
            // A zone where it is about noon, so that no month ends during the test.
            ZoneOffset zone =
                    ZoneOffset.ofHours(12 - LocalTime.now(ZoneOffset.UTC).getHour());
            String[] properties = Stream.concat(
                            Stream.of(store.properties(store.port())),
                            Stream.of("ratelimit.namespace=upgrade", "ratelimit.zone=" + zone))
                    .toArray(String[]::new);
            NodeBuilder builder = Node.withRules(RULES).set(properties);
            try (NodeProcess old = NodeProcess.start(
                    Jvm.classpathOfRelease(Path.of("../target/release/ratelimit.jar")), RULES, properties)) {
                assertThat(old.statuses(7, "/api/answer", "Org", "acme")).containsOnly(200);
                Waits.until("the old node has made itself known", store::hasHeartbeat);
                assertThatThrownBy(() -> builder.web().close()).hasStackTraceContaining(REFUSAL);
                // The node that was refused must have taken nothing from under it.
                assertThat(old.statuses(2, "/api/answer", "Org", "acme")).containsOnly(200);
                assertThat(old.statuses(3, "/api/answer", "Org", "other")).containsOnly(200);
            }
            try (Node fresh = startOnceAlone(builder)) {
                Billing billing = fresh.bean(Billing.class);
                assertThat(billing.statements("tokens", Instant.MIN, Instant.MAX))
                        .extracting(Statement::getCustomer, Statement::getUsed, Statement::getOverage)
                        .containsExactlyInAnyOrder(Tuple.tuple("acme", 9L, 4L), Tuple.tuple("other", 3L, 0L));
                assertThat(fresh.get("/api/answer", "Org", "other").remaining()).isEqualTo("1");
                assertThat(billing.statement("tokens", "other").getUsed()).isEqualTo(4);
            }
        }
    }

    /** The heartbeat of a node that was killed stands for a while. */
    private static Node startOnceAlone(NodeBuilder builder) {
        return await("a new node starts")
                .pollInSameThread()
                .pollInterval(Duration.ofMillis(500))
                .atMost(Duration.ofSeconds(60))
                .ignoreExceptionsMatching(failure -> Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
                        .anyMatch(cause -> String.valueOf(cause.getMessage()).contains(REFUSAL)))
                .until(builder::web, Objects::nonNull);
    }
}
