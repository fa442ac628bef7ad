package dev.ratelimit.login;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.engine.WaitingRoom;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Ports;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.test.util.ReflectionTestUtils;

/** A stranger who makes up names gains nothing by it, and costs other addresses nothing. */
@Tag("tools")
class LoginFloodTest {
    private static final String STRANGER = "203.0.113.9";
    private static final String NEIGHBOUR = "198.51.100.7";

    private static int guess(Node node, String address, String name) {
        return node.get("/status/200", "X-Forwarded-For", address, "Authorization", Http.basic(name, "wrong"))
                .status();
    }

    @ParameterizedTest
    @CsvSource({"TOMCAT, false", "NETTY, true"})
    void theirCountForARealNameOutlastsTheFlood(Server server, boolean outage) {
        String rule = "login: {match: /**, count: failed-logins, limit: 2/day}";
        NodeBuilder builder = outage
                ? Node.withRules(rule)
                        .redis("redis://127.0.0.1:" + Ports.free())
                        .set("ratelimit.instances=1")
                : StoreKind.MEMORY.withRules(rule);
        TestClock clock = new TestClock();
        try (Node node = SiteSecurity.start(
                builder.clock(clock).set("ratelimit.memory.capacity=1000", "ratelimit.trusted-proxies=127.0.0.1"),
                server)) {
            assertThat(IntStream.range(0, 3).map(i -> guess(node, STRANGER, "maria")))
                    .containsExactly(401, 401, 429);

            assertThat(IntStream.range(0, 300)
                            .filter(i -> guess(node, STRANGER, "made-up" + i) == 401)
                            .count())
                    .as("failures beyond a tenth of the store are refused")
                    .isBetween(98L, 100L);
            assertThat(guess(node, NEIGHBOUR, "maria")).isEqualTo(401);

            clock.advance(Duration.ofHours(1));
            assertThat(List.of(guess(node, STRANGER, "maria"), guess(node, STRANGER, "another")))
                    .containsExactly(429, 401);
        }
    }

    @ParameterizedTest
    @EnumSource(
            value = Server.class,
            names = {"TOMCAT", "NETTY"})
    void theirWaitersGiveWayToAnotherAddress(Server server) {
        TestClock clock = new TestClock();
        NodeBuilder builder = StoreKind.MEMORY
                .withRules("login: {match: /**, key: 'header:X-Name', limit: 1/min, max-wait: 10m}")
                .clock(clock)
                .set("ratelimit.max-waiting=4", "ratelimit.trusted-proxies=127.0.0.1");
        ExecutorService clients = Executors.newCachedThreadPool();
        try (Node node = SiteSecurity.start(builder, server)) {
            List<?> places = (List<?>) ReflectionTestUtils.getField(node.bean(WaitingRoom.class), "places");
            BiFunction<String, String, CompletableFuture<Integer>> second = (address, name) -> {
                node.get("/nothing", "X-Forwarded-For", address, "X-Name", name);
                return CompletableFuture.supplyAsync(
                        () -> node.get("/nothing", "X-Forwarded-For", address, "X-Name", name)
                                .status(),
                        clients);
            };
            List<CompletableFuture<Integer>> flood = IntStream.range(0, 4)
                    .mapToObj(i -> second.apply(STRANGER, "made-up" + i))
                    .toList();
            Waits.until("the room is full", () -> places.size() == 4);
            assertThat(second.apply(STRANGER, "one more").join()).isEqualTo(429);

            CompletableFuture<Integer> honest = second.apply(NEIGHBOUR, "maria");
            assertThat(CompletableFuture.anyOf(Stream.concat(flood.stream(), Stream.of(honest))
                                    .toArray(CompletableFuture[]::new))
                            .join())
                    .isEqualTo(429);
            clock.advance(Duration.ofMinutes(1));

            assertThat(honest.join()).isEqualTo(404);
            assertThat(flood.stream().map(CompletableFuture::join)).containsExactlyInAnyOrder(404, 404, 404, 429);
        } finally {
            clients.shutdownNow();
        }
    }
}
