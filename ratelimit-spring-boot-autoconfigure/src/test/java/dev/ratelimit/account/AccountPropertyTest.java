package dev.ratelimit.account;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.web.KeyResolver;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A caller's usage equals the work that began, as amended by {@code count} and {@code settle}, and no slot stays held. */
class AccountPropertyTest {
    private static final int PLAYS = Integer.getInteger("plays", 250);
    private static final int LIMIT = 20;
    private static final String RULES = """
            all: {match: /play/**, key: "header:K", limit: 20/day, algorithm: %s}
            failed: {match: /play/**, key: "header:K", limit: 20/day, count: failures}
            served: {match: /play/**, key: "bean:late", limit: 20/day, count: successes}
            slots: {match: /play/**, key: "header:K", limit: 3 concurrent}
            late: {match: /play/late, key: "bean:late", limit: 0/day}
            inner: {key: "header:K", limit: 20/day}
            guesses: {key: "header:K", limit: 20/day, count: failures}
            shut: {key: "header:K", limit: 0/day}
            """;
    private static final List<String> PATHS =
            List.of("plain", "plain", "plain", "annotated", "annotated", "annotated", "late", "shut", "intercepted");

    @ParameterizedTest
    @CsvSource({"memory,sliding-log", "redis,token-bucket", "outage,fixed-window"})
    void holdsOverRandomRequests(String store, String algorithm) {
        NodeBuilder builder = (store.equals("memory") ? StoreKind.MEMORY : StoreKind.REDIS)
                .withRules(RULES.formatted(algorithm))
                .clock(new TestClock())
                .set("spring.task.execution.pool.core-size=200")
                .bean("late", KeyResolver.class, request -> request.getHeader("K"))
                .with(Plays.class);
        if (store.equals("outage")) {
            builder.redis("redis://127.0.0.1:" + RedisProcess.freePort());
        }
        try (Node node = builder.web()) {
            List<Runnable> laws = Parallel.map(12, PLAYS, seed -> play(node, seed));
            // Again, in case something was still to land.
            laws.forEach(Runnable::run);
            assertThat(node.count("ratelimit.decisions", "rule", "all", "outcome", "refused"))
                    .as("some plays ran out")
                    .isPositive();
        } finally {
            Plays.RUNNING.clear();
        }
    }

    private static Runnable play(Node node, int seed) {
        String caller = "caller" + seed;
        Plays.Play play = new Plays.Play(seed);
        Plays.RUNNING.put(caller, play);
        String path = "/play/" + PATHS.get(play.random.nextInt(PATHS.size()));
        int status = statusOf(node, path, caller);
        play.answered.complete(true);
        play.leftRunning.join();

        boolean began = play.callsOf("handler") == 1;
        assertThat(began).isEqualTo(path.endsWith("plain") || path.endsWith("annotated"));
        boolean failed = status >= 400;
        long repeats = Math.max(0, play.callsOf("first") - 1) + Math.max(0, play.callsOf("second") - 1);
        long wayIn = began && play.callsOf("priced") == 0 ? 1 : 0;
        String expected = Stream.concat(
                        Stream.of(
                                        wayIn + repeats + play.statedUnits.get() + play.codeUnits.get(),
                                        began && failed ? 1L : 0L,
                                        began && !failed ? 1L : 0L,
                                        Math.min(1, play.callsOf("first") + play.callsOf("second")) + repeats,
                                        play.failures.get())
                                .map(used -> Math.max(0, LIMIT - used)),
                        // The one that asks takes the third slot.
                        Stream.of(2L))
                .toList()
                .toString();
        Runnable law = () -> assertThat(node.get("/left?rules=all,failed,served,inner,guesses,slots", "K", caller)
                        .body())
                .as("seed %d: %s, %s, %s", seed, path, play.ending, play.calls)
                .isEqualTo(expected);
        // A response can arrive just before its request's last amendments.
        await().pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(10))
                .atMost(Duration.ofSeconds(20))
                .untilAsserted(law::run);
        return law;
    }

    /** Hangs up as soon as the status has come. */
    private static int statusOf(Node node, String path, String caller) {
        try (Socket client = new Socket(InetAddress.getLoopbackAddress(), node.port())) {
            client.setSoTimeout(60_000);
            client.getOutputStream()
                    .write(("GET " + path + " HTTP/1.1\r\nHost: localhost\r\nK: " + caller + "\r\n\r\n")
                            .getBytes(StandardCharsets.US_ASCII));
            return Integer.parseInt(
                    new String(client.getInputStream().readNBytes(12), StandardCharsets.US_ASCII).substring(9));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
