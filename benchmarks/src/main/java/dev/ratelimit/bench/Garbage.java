package dev.ratelimit.bench;

import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/**
 * The bytes that the starter adds to what a request allocates. The client is wrk, so all that the JVM allocates is the
 * server's. A figure is the median of the rounds' own differences from the same application with the limiter off.
 */
public final class Garbage {
    private static final int ROUNDS = Integer.getInteger("rounds", 5);
    private static final int WARM_UP_ROUNDS = Options.warmUpRounds(8);
    private static final int KEYS = 10_000;

    private Garbage() {}

    static void print() throws IOException {
        List<Build> builds = Build.currentAnd(Build.RELEASE);
        List<String> rows = new ArrayList<>();
        for (Server server : Options.picked(new Server[] {Server.NETTY, Server.TOMCAT}, Garbage::title)) {
            for (Build build : builds) {
                if (server != Server.NETTY || build.isReactive()) {
                    rows.add("| " + title(server) + " | " + build.name() + " | "
                            + build.ask(Build.FIXED_HEAP, Garbage.class, server.name()) + " |");
                }
            }
        }
        System.out.printf("%n### Bytes allocated for a request%n%n"
                + "| | | Limiter off | Added when no rule matches (range) | Added by a rule in memory (range) |%n"
                + "|---|---|--:|--:|--:|%n");
        rows.forEach(System.out::println);
    }

    private static String title(Server server) {
        return server == Server.NETTY ? "WebFlux" : "Tomcat";
    }

    /** It is given the server's name. */
    public static void main(String[] arguments) {
        Benchmarks.exitOnFailure();
        Server server = Server.valueOf(arguments[0]);
        List<Node> nodes = List.of(
                HttpRace.start(server, HttpRace.RULE, "ratelimit.enabled=false"),
                HttpRace.start(server, HttpRace.RULE.replace("/ping", "/other"), "ratelimit.store=memory"),
                HttpRace.limiting(HttpRace.start(server, HttpRace.RULE, "ratelimit.store=memory")));
        List<double[]> rounds = new ArrayList<>();
        for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
            double[] bytes =
                    nodes.stream().mapToDouble(Garbage::bytesForARequest).toArray();
            if (round < 0) {
                // The compiler removes some allocations, so it has to be done first.
                Race.letCompilerCatchUp();
            } else {
                rounds.add(bytes);
            }
        }
        nodes.forEach(Ours::close);
        Jvm.tell(String.format(
                Locale.ROOT,
                "%,.0f | %s | %s",
                Race.median(rounds, round -> round[0]),
                Race.withRange(rounds, round -> round[1] - round[0]),
                Race.withRange(rounds, round -> round[2] - round[0])));
        System.exit(0);
    }

    private static double bytesForARequest(Node node) {
        long before = Round.allocatedSoFar();
        long requests = HttpRace.load(node.url("/ping"), KEYS, 1).requests();
        return (double) (Round.allocatedSoFar() - before) / requests;
    }
}
