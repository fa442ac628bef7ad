package dev.ratelimit.bench;

import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Server;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.stream.IntStream;

/** The headline ratios. Each has a JVM of its own, in which only its two sides take turns. */
public final class Ratios {
    private static final int KEYS = 10_000;

    private enum Case {
        TOMCAT_MEMORY("tomcat-memory", "no limiter"),
        WEBFLUX_MEMORY("webflux-memory", "no limiter"),
        TOMCAT_REDIS("tomcat-redis", "a filter that only waits for a PING"),
        ASYNC_MANY("async-many", "Bucket4j, 512 in flight on 10,000 keys"),
        ASYNC_HOT("async-hot", "Bucket4j's batching, 512 in flight on one key");

        private final String title;
        private final String against;

        Case(String title, String against) {
            this.title = title;
            this.against = against;
        }
    }

    private Ratios() {}

    static void print() throws IOException {
        List<Case> cases = Options.picked(Case.values(), each -> each.title);
        System.out.printf(
                "%n### Ratios%n%n| | Against | Ours, a second | Theirs | Ratio (middle half) |%n|---|---|--:|--:|--:|%n");
        for (Case each : cases) {
            System.out.printf(
                    "| %s | %s | %s |%n",
                    each.title, each.against, Build.current().ask(Build.FIXED_HEAP, Ratios.class, each.name()));
        }
    }

    /** It is given the case's name. */
    public static void main(String[] arguments) throws Exception {
        Benchmarks.exitOnFailure();
        List<double[]> rounds;
        try (RedisProcess redis = new RedisProcess().start()) {
            rounds = switch (Case.valueOf(arguments[0])) {
                case TOMCAT_MEMORY -> inMemory(Server.TOMCAT);
                case WEBFLUX_MEMORY -> inMemory(Server.NETTY);
                case TOMCAT_REDIS -> onRedis(redis.url());
                case ASYNC_MANY -> inFlight(redis, KEYS, Peers::bucket4j);
                case ASYNC_HOT -> inFlight(redis, 1, Peers::bucket4jBatching);
            };
        }
        Jvm.tell(String.format(
                Locale.ROOT,
                "%,.0f | %,.0f | %s",
                Race.median(rounds, round -> round[0]),
                Race.median(rounds, round -> round[1]),
                Race.withMiddleHalf(rounds, round -> round[0] / round[1])));
        System.exit(0);
    }

    private static List<double[]> inMemory(Server server) throws IOException {
        return underWrk(
                HttpRace.start(server, HttpRace.RULE, "ratelimit.store=memory"),
                HttpRace.start(server, HttpRace.RULE, "ratelimit.enabled=false"));
    }

    private static List<double[]> onRedis(String url) throws Exception {
        Contender ping = Peers.ping(url);
        List<double[]> rounds = underWrk(
                HttpRace.start(Server.TOMCAT, HttpRace.RULE, "ratelimit.redis.url=" + url), HttpRace.waitingFor(ping));
        ping.resources().close();
        return rounds;
    }

    private static List<double[]> underWrk(Node ours, Node theirs) throws IOException {
        List<double[]> rounds = HttpRace.rounds(
                new HttpRace.Entry("Ours", HttpRace.limiting(ours), KEYS), new HttpRace.Entry("Theirs", theirs, KEYS));
        Race.profile(() -> HttpRace.wrk(ours, KEYS, 6));
        Ours.close(ours);
        theirs.close();
        return rounds;
    }

    private static List<double[]> inFlight(RedisProcess redis, int keys, Function<String, Contender> peer)
            throws Exception {
        List<List<Round>> sides = List.copyOf(Race.rounds(
                        Driver.inFlight(512),
                        keys,
                        List.of(redis.cli()),
                        Ours.on(redis.url(), "ratelimit", Ours.ROOMY),
                        peer.apply(redis.url()))
                .values());
        return IntStream.range(0, Race.ROUNDS)
                .mapToObj(round -> sides.stream()
                        .mapToDouble(side -> side.get(round).perSecond())
                        .toArray())
                .toList();
    }
}
