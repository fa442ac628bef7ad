package dev.ratelimit.bench;

import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.changes.Changes;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.PostgresProcess;
import dev.ratelimit.testing.RedisCli;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.function.IntFunction;
import java.util.function.IntPredicate;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** What 200,000 overrides and blocks cost a decision and a node, and how soon one more reaches another node. */
final class ChangesCost {
    private static final String RULES = "r: {limit: 1000/day burst 1000000000000}";
    private static final int ENTRIES = 200_000;
    private static final int AT_ONCE = 10_000;
    private static final int KEYS = Contender.API_KEYS.size();
    private static final int ROUNDS = Integer.getInteger("rounds", 41);
    private static final int CHANGES = 15;

    private ChangesCost() {}

    static void run(RedisProcess redis) throws IOException {
        if (Options.isWanted("Memory")) {
            run("Memory", () -> Node.withRules(RULES).set("ratelimit.store=memory"), null);
        }
        if (Options.isWanted("Redis")) {
            run("Redis", () -> Node.withRules(RULES).redis(redis.url()), redis.cli());
        }
        if (Options.isWanted("PostgreSQL")) {
            try (PostgresProcess postgres = new PostgresProcess().start()) {
                run("PostgreSQL", () -> PostgresRace.builder(postgres.sql(), RULES, "changes"), null);
            }
        }
    }

    private static void run(String store, Supplier<NodeBuilder> builder, @Nullable RedisCli redis) throws IOException {
        System.out.printf(Locale.ROOT, "%n### %s, with %,d overrides and blocks%n%n| | |%n|---|--:|%n", store, ENTRIES);
        boolean isShared = !store.equals("Memory");
        NodeBuilder listed = builder.get().set("ratelimit.namespace=listed");
        Node empty = builder.get().set("ratelimit.namespace=empty").plain();
        Node full = listed.plain();
        RateLimitAdmin admin = full.bean(RateLimitAdmin.class);
        double heapBefore = Footprints.heapMegabytes();
        double redisBefore = redis == null ? 0 : redis.info("used_memory:");
        fill(admin);
        Assert.state(entriesOf(full) == ENTRIES, () -> "There are " + entriesOf(full) + " entries");
        print("The node's heap grows by, MB", Footprints.heapMegabytes() - heapBefore);
        if (redis != null) {
            print("Redis grows by, MB", (redis.info("used_memory:") - redisBefore) / 1e6);
        }
        race(isShared, empty, full);
        Ours.close(empty);
        if (isShared) {
            long start = System.nanoTime();
            try (Node other = listed.plain()) {
                print("Another node starts in, s", secondsSince(start));
                Assert.state(entriesOf(other) == ENTRIES, "It has started without them");
                spread(admin, other, redis);
            }
        }
        print("Forgetting a caller takes, s", seconds(() -> admin.forget("user=blocked-7")));
        Ours.close(full);
    }

    /** 20,000 overrides, and blocks of 80,000 users, 80,000 addresses and 20,000 ranges of ten lengths. */
    private static void fill(RateLimitAdmin admin) {
        print(
                "1,000 overrides, one by one, take, s",
                seconds(() -> IntStream.range(0, 20_000)
                                .forEach(i -> admin.override(
                                        "r", "user=customer-" + i, (100 + i % 500) + "/min", null, "a contract")))
                        / 20);
        List<String> blocked = Stream.of(
                        callers(80_000, i -> "user=blocked-" + i),
                        callers(80_000, i -> "ip=" + address(10 << 24 | i)),
                        callers(16_000, i -> "ip=" + address((11 << 24) + (i << 12)) + "/" + (20 + i % 8)),
                        callers(4_000, i -> "ip=2001:db8:" + Integer.toHexString(i) + "::/" + (48 + i % 2 * 8)))
                .flatMap(List::stream)
                .toList();
        print(
                "A list of 10,000 blocks takes, s",
                seconds(() -> IntStream.range(0, blocked.size() / AT_ONCE)
                                .forEach(i -> admin.block(
                                        blocked.subList(i * AT_ONCE, (i + 1) * AT_ONCE), Duration.ofDays(1), "a list")))
                        * AT_ONCE
                        / blocked.size());
    }

    private static List<String> callers(int count, IntFunction<String> name) {
        return IntStream.range(0, count).mapToObj(name).toList();
    }

    private static String address(int bits) {
        return (bits >>> 24) + "." + (bits >> 16 & 255) + "." + (bits >> 8 & 255) + "." + (bits & 255);
    }

    private static int entriesOf(Node node) {
        return node.bean(Changes.class).replica().callers();
    }

    /** Each call has a user and an address, and none of them is listed. */
    private static Contender calling(Node node) {
        RateLimiter limiter = node.limiter();
        Random random = new Random(1);
        List<String> addresses = callers(KEYS, i -> address(random.nextInt(20 << 24, 127 << 24)));
        IntPredicate decide = key -> limiter.attempt("r")
                .caller("user", Contender.API_KEYS.get(key))
                .caller("ip", addresses.get(key))
                .acquire()
                .isAllowed();
        return new Contender("ratelimit", decide, node);
    }

    private static void race(boolean isShared, Node empty, Node full) throws IOException {
        Assert.state(
                !full.limiter()
                        .attempt("r")
                        .caller("user", "a")
                        .caller("ip", "11.0.0.9")
                        .acquire()
                        .isAllowed(),
                "A blocked range is served");
        List<Contender> sides = List.of(calling(empty), calling(full));
        List<double[]> rounds = new ArrayList<>();
        for (int round = -Options.warmUpRounds(10); round < ROUNDS; round++) {
            double[] nanos = new double[2];
            // Each goes first in every other round.
            for (int side : round % 2 == 0 ? List.of(0, 1) : List.of(1, 0)) {
                nanos[side] = nanosPerCall(sides.get(side), isShared);
            }
            if (round >= 0) {
                rounds.add(nanos);
            } else {
                Race.letCompilerCatchUp();
            }
        }
        Race.profile(() -> IntStream.range(0, ROUNDS).forEach(round -> nanosPerCall(sides.get(1), isShared)));
        print("A decision with no entries takes, µs", Race.median(rounds, nanos -> nanos[0]) / 1e3);
        print("With them, µs", Race.median(rounds, nanos -> nanos[1]) / 1e3);
        System.out.printf("| Ratio (middle half) | %s |%n", Race.withMiddleHalf(rounds, nanos -> nanos[1] / nanos[0]));
    }

    /** In memory a call takes about as long as reading the clock, so only the whole round is timed. */
    private static double nanosPerCall(Contender side, boolean isShared) {
        if (isShared) {
            return 1e9
                    / Round.run(side, Driver.threads(64), KEYS, Duration.ofMillis(250), List.of())
                            .perSecond();
        }
        int calls = 20 * KEYS;
        return seconds(() -> {
                    for (int i = 0; i < calls; i++) {
                        Assert.state(side.decide().test(i * 7_919 % KEYS), "A call was refused");
                    }
                })
                * 1e9
                / calls;
    }

    /** The other node is idle, which is the worst case, since an idle node's heartbeat is slower. */
    private static void spread(RateLimitAdmin admin, Node other, @Nullable RedisCli redis) {
        Random random = new Random(1);
        double sentBefore = redis == null ? 0 : redis.info("total_net_output_bytes:");
        double longest = 0;
        for (int i = 1; i <= CHANGES; i++) {
            // Right after a heartbeat, a change has the longest to wait.
            Waits.sleep(Duration.ofMillis(random.nextInt(100)));
            long start = System.nanoTime();
            admin.block("user=late-" + i, null, "one more");
            while (entriesOf(other) < ENTRIES + i) {
                Assert.state(secondsSince(start) < 30, "The change has not arrived");
                Waits.sleep(Duration.ofMillis(2));
            }
            longest = Math.max(longest, secondsSince(start));
        }
        print("The slowest of " + CHANGES + " changes reaches it in, s", longest);
        if (redis != null) {
            print(
                    "For each, Redis sends both nodes, with their heartbeats, KB",
                    (redis.info("total_net_output_bytes:") - sentBefore) / 1e3 / CHANGES);
        }
    }

    private static double seconds(Runnable work) {
        long start = System.nanoTime();
        work.run();
        return secondsSince(start);
    }

    private static double secondsSince(long startNanos) {
        return (System.nanoTime() - startNanos) / 1e9;
    }

    private static void print(String what, double figure) {
        System.out.printf(Locale.ROOT, "| %s | %,.2f |%n", what, figure);
    }
}
