package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Load;
import dev.ratelimit.testing.NodeProcess;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Two nodes under load, through seeded faults. {@code -Dfaults=200 -Dseed=N} makes it a long run. Redis writes each
 * change to disk, so that a kill forgets nothing that it had granted.
 */
@Tag("tools")
class RandomFaultsTest {
    private static final int FAULTS = Integer.getInteger("faults", 15);
    private static final long SEED = Long.getLong("seed", 1);
    private static final int LIMIT = 30;
    private static final int SLOTS = 4;
    private static final String RULES = """
            local: {match: /local, key: "header:K", limit: 30/366d}
            closed: {match: /closed, key: "header:K", limit: 30/366d, on-failure: closed}
            exact: {match: /exact, key: "header:K", limit: 4/366d, on-failure: closed}
            slots: {match: /slots, key: global, limit: 4 concurrent}
            """;

    private enum Kind {
        FREEZE,
        KILL,
        DROPPED_CONNECTIONS,
        LOST_REPLIES,
        PAUSE
    }

    @AutoClose
    private final RedisProcess redis = new RedisProcess("appendonly yes", "appendfsync no").start();

    @AutoClose
    private final FaultyLink link = new FaultyLink(redis.port());

    private final Map<String, AtomicInteger> served = new ConcurrentHashMap<>();
    private volatile int round;

    private NodeProcess start() throws IOException {
        return NodeProcess.start(
                Jvm.classpath(),
                RULES,
                "ratelimit.redis.url=" + link.url(),
                "ratelimit.namespace=faults",
                "ratelimit.timeout=300ms",
                "ratelimit.instances=2");
    }

    @Test
    void theLawsHold() throws IOException {
        Random random = new Random(SEED);
        List<Kind> kinds = IntStream.range(0, FAULTS)
                .mapToObj(i -> Kind.values()[i % Kind.values().length])
                .collect(Collectors.toList());
        Collections.shuffle(kinds, random);
        try (NodeProcess first = start();
                NodeProcess second = start()) {
            List<NodeProcess> nodes = List.of(first, second);
            Load load = new Load(i -> request(
                    nodes.get(i % 2), List.of("/local", "/closed", "/slots").get(i / 2 % 3)));
            try (load) {
                // Until then the nodes are too slow to be timed.
                Waits.until(
                        "both are warm",
                        () -> served.size() == 3 && served.get("/slots 0").get() > 300);
                for (Kind kind : kinds) {
                    round++;
                    Waits.sleep(Duration.ofMillis(random.nextInt(300)));
                    inflict(kind, Duration.ofMillis(50 + random.nextInt(1500)), nodes.get(random.nextInt(2)));
                    Waits.sleep(Duration.ofSeconds(1));
                    assertThat(IntStream.range(0, 6)
                                    .mapToObj(i -> nodes.get(i % 2)
                                            .get("/exact", "K", "" + round)
                                            .status()))
                            .as("a second after fault %d, %s", round, kind)
                            .containsExactly(200, 200, 200, 200, 429, 429);
                }
            }
            assertThat(load.statuses()).containsOnly(200, 429, 503);
            // Redis serves the limit once, and in outages each of the two nodes serves at most half of it.
            served.forEach((caller, count) -> assertThat(count.get())
                    .as(caller)
                    .isLessThanOrEqualTo(
                            caller.startsWith("/closed")
                                    ? LIMIT
                                    : caller.startsWith("/local") ? 2 * LIMIT : Integer.MAX_VALUE));
            assertThat(served.values()).as("some callers ran out").anyMatch(count -> count.get() == LIMIT);
            // A slot that had leaked in the last faults would not have lapsed yet.
            Waits.sleep(Duration.ofMillis(500));
            assertThat(first.get("/slots").remaining()).isEqualTo("" + (SLOTS - 1));
        }
    }

    private int request(Http node, String path) {
        String caller = "" + round;
        int status = node.get(path, "K", caller).status();
        if (status == 200) {
            served.computeIfAbsent(path + " " + caller, same -> new AtomicInteger())
                    .incrementAndGet();
        }
        return status;
    }

    private void inflict(Kind kind, Duration length, NodeProcess node) {
        switch (kind) {
            case FREEZE -> during(length, redis::freeze, redis::thaw);
            case KILL -> during(length, redis::kill, redis::start);
            case DROPPED_CONNECTIONS -> during(length, link::cut, link::cut);
            // A connection that has lost a reply is of no use until two timeouts have shown it.
            case LOST_REPLIES ->
                during(length.plusMillis(600), () -> link.dropReplies(true), () -> link.dropReplies(false));
            case PAUSE -> node.pause(length);
        }
    }

    private static void during(Duration length, Runnable begin, Runnable end) {
        begin.run();
        Waits.sleep(length);
        end.run();
    }
}
