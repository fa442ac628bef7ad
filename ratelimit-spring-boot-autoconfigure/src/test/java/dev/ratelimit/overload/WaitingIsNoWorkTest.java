package dev.ratelimit.overload;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimited;
import dev.ratelimit.internal.engine.WaitingRoom;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.test.util.ReflectionTestUtils;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;

/** A request that waits for another rule's turn holds no place under an adaptive limit, wherever it waits. */
class WaitingIsNoWorkTest {
    @RestController
    static class Endpoints {
        @GetMapping({"/free", "/line", "/paced", "/later", "/brief"})
        public String free() {
            return "ok";
        }

        @GetMapping("/annotated")
        @RateLimited(limit = "1/min", maxWait = "5m")
        public Mono<String> annotated() {
            return Mono.just("ok");
        }
    }

    @ParameterizedTest
    @EnumSource(
            value = Server.class,
            names = {"TOMCAT", "NETTY"})
    void othersAreServedMeanwhileAndTheWaiterAfterwards(Server server) {
        try (Node node =
                StoreKind.MEMORY.withRules("""
                overload: {match: /**, limit: adaptive min 1 max 1}
                line: {match: /line, key: ip, limit: 1/min, max-wait: 5m}
                paced: {match: /paced, key: ip, limit: 1/min burst 1, algorithm: leaky-bucket, max-wait: 5m}
                later: {match: /later, limit: 1/min, max-wait: 5m}
                brief: {match: /brief, limit: 2/s burst 1, max-wait: 5m}
                """).on(server).with(Endpoints.class).web()) {
            List<?> turns = (List<?>) ReflectionTestUtils.getField(node.bean(WaitingRoom.class), "places");
            for (String path : List.of("/line", "/paced", "/later", "/annotated")) {
                assertThat(statusOnceIdle(node, path)).isEqualTo(200);
                int waiters = turns.size();
                CompletableFuture.runAsync(() -> statusOnceIdle(node, path), task -> new Thread(task).start());
                Waits.until(path + " waits", () -> turns.size() > waiters);
                assertThat(statusOnceIdle(node, "/free")).as(path).isEqualTo(200);
            }
            assertThat(List.of(
                            statusOnceIdle(node, "/brief"),
                            statusOnceIdle(node, "/brief"),
                            statusOnceIdle(node, "/free")))
                    .containsOnly(200);
        }
    }

    private static int statusOnceIdle(Node node, String path) {
        Waits.until("nothing runs", () -> node.gauge("ratelimit.adaptive.running") == 0);
        return node.get(path).status();
    }
}
