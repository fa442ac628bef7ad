package dev.ratelimit.bench;

import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.RedisCli;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.util.Assert;

/** What callers take up, in Redis and on the heap, and how much of a budget leases leave unused. */
final class Footprints {
    private Footprints() {}

    static void redisBytes(RedisCli redis) throws Exception {
        String url = redis.url();
        // Redisson goes first, since it has stored each key's settings already and each turn ends with a flush.
        List<Contender> contenders =
                new ArrayList<>(List.of(Peers.redisson(url), Peers.bucket4j(url), Peers.gateway(url)));
        for (Algorithm algorithm : Algorithm.values()) {
            contenders.add(Ours.on(
                    url, "ratelimit, " + Text.spell(algorithm), "r: {limit: 100/day, algorithm: " + algorithm + "}"));
        }
        // Redis shrinks the buffers of new connections over their first seconds.
        Waits.sleep(Duration.ofSeconds(10));
        System.out.printf("%n### Redis memory%n%n| | Bytes per caller |%n|---|--:|%n");
        int callers = Contender.API_KEYS.size();
        for (Contender contender : contenders) {
            IntStream.range(0, callers)
                    .forEach(key -> Assert.state(contender.decide().test(key), "It refused"));
            double filled = redis.info("used_memory:");
            redis.run("FLUSHALL");
            System.out.printf("| %s | %.0f |%n", contender.name(), (filled - redis.info("used_memory:")) / callers);
        }
        for (Contender contender : contenders) {
            contender.resources().close();
        }
    }

    static double heapMegabytes() {
        System.gc();
        return (Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory()) / 1e6;
    }

    static void leaseAccuracy(String url) {
        int budget = 2_000_000;
        List<Long> served = new ArrayList<>();
        for (int round = 0; round < Race.ROUNDS; round++) {
            NodeBuilder builder = Node.withRules("r: {limit: 1/366d burst " + budget + ", lease: 1s}")
                    .redis(url);
            List<Node> nodes = Stream.generate(builder::plain).limit(3).toList();
            Waits.until(
                    "the nodes count each other",
                    () -> nodes.stream().allMatch(node -> node.gauge("ratelimit.instances") == 3));

            served.add(Parallel.map(
                            16,
                            budget / 100 * 6 / 5,
                            i -> nodes.get(0).served(89, "r", "k")
                                    + nodes.get(1).served(10, "r", "k")
                                    + nodes.get(2).served(1, "r", "k"))
                    .stream()
                    .mapToLong(Long::longValue)
                    .sum());
            nodes.forEach(Ours::close);
        }
        System.out.printf(
                Locale.ROOT,
                "%nThree nodes at 89:10:1 ask for 120%% of a leased budget of %,d, and serve %s.%n",
                budget,
                Race.withRange(served, Long::doubleValue));
    }
}
