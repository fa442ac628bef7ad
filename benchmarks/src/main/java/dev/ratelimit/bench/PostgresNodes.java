package dev.ratelimit.bench;

import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Sql;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;

/**
 * Four nodes on the same rows of PostgreSQL, where a node's copy of a row is mostly stale. This build takes turns with
 * an earlier one, each in a JVM of its own.
 */
final class PostgresNodes {
    private static final int NODES = 4;
    private static final int ROUNDS = Integer.getInteger("rounds", 11);
    // The compiler shares the cores with 64 threads, so a new JVM needs this many.
    private static final int FIRST_WARM_UP_ROUNDS = 20;
    private static final int WARM_UP_ROUNDS = 3;

    private PostgresNodes() {}

    /** Each call goes to any of the nodes. */
    static Contender four(NodeBuilder builder) {
        List<Node> nodes = Stream.generate(builder::plain).limit(NODES).toList();
        return new Contender(
                "Four nodes",
                key -> nodes.get(ThreadLocalRandom.current().nextInt(NODES))
                        .limiter()
                        .tryAcquire("r", Contender.API_KEYS.get(key))
                        .isAllowed(),
                () -> nodes.forEach(Ours::close));
    }

    static void run(Sql sql) throws IOException {
        List<Build> builds = Build.currentAnd(Build.RELEASE).subList(0, 2);
        List<Process> jvms = new ArrayList<>();
        try {
            for (Build build : builds) {
                jvms.add(build.start(Build.FIXED_HEAP, PostgresNodes.class, sql.url()));
            }
            System.out.printf(
                    "%n| Four nodes, 64 threads | This build, a second (range) | %s | Ratio (middle half) |%n|---|--:|--:|--:|%n",
                    builds.get(1).name());
            race("10,000 keys", PostgresRace.KEYS, FIRST_WARM_UP_ROUNDS, jvms);
            race("One key", 1, WARM_UP_ROUNDS, jvms);
            for (Process jvm : jvms) {
                jvm.outputWriter().close();
                Jvm.answer(jvm);
            }
        } finally {
            jvms.forEach(Process::destroy);
        }
    }

    private static void race(String title, int keys, int warmUps, List<Process> jvms) throws IOException {
        List<double[]> rounds = new ArrayList<>();
        for (int round = -Options.warmUpRounds(warmUps); round < ROUNDS; round++) {
            double[] perSecond = new double[jvms.size()];
            for (int turn = 0; turn < jvms.size(); turn++) {
                // Who goes first alternates.
                int side = Math.floorMod(round + turn, jvms.size());
                jvms.get(side).outputWriter().append(keys + "\n").flush();
                perSecond[side] = Double.parseDouble(Jvm.answer(jvms.get(side)));
            }
            if (round >= 0) {
                rounds.add(perSecond);
            } else {
                Race.letCompilerCatchUp();
            }
        }
        System.out.printf(
                Locale.ROOT,
                "| %s | %s | %s | %s |%n",
                title,
                Race.withRange(rounds, round -> round[0]),
                Race.withRange(rounds, round -> round[1]),
                Race.withMiddleHalf(rounds, round -> round[0] / round[1]));
    }

    /** Takes the database's URL. Each line of standard input orders a round on so many keys. */
    public static void main(String[] arguments) throws Exception {
        Benchmarks.exitOnFailure();
        Contender nodes = PostgresRace.filled(
                four(PostgresRace.builder(new Sql(arguments[0]), Ours.ROOMY, PostgresRace.newName())),
                PostgresRace.KEYS);
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
                .lines()
                .forEach(keys -> Jvm.tell(PostgresRace.round(nodes, PostgresRace.THREADS, Integer.parseInt(keys))
                        .perSecond()));
        nodes.resources().close();
        Jvm.tell("No decision came from the fallback");
        System.exit(0);
    }
}
