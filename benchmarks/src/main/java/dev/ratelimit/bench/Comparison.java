package dev.ratelimit.bench;

import dev.ratelimit.testing.Jvm;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.util.StringUtils;

/**
 * This build beside the latest release. Each runs in a JVM of its own, and they take turns in every round. A figure is
 * the median of the rounds' ratios, over several pairs of JVMs, since two JVMs compile the same code differently.
 */
final class Comparison {
    private static final Path RELEASE = Path.of("target/release/ratelimit.jar");
    private static final int PAIRS = Integer.getInteger("pairs", 2);
    private static final int ROUNDS = Integer.getInteger("rounds", 25);
    private static final int WARM_UP_ROUNDS = 12;
    // The compiler shares the cores with 64 threads, and takes this long over a new JVM.
    private static final int FIRST_WARM_UP_ROUNDS = 60;
    private static final int HTTP_WARM_UP_ROUNDS = 3;

    private record Pair(double release, double build, double redisCpuRatio) {}

    private Comparison() {}

    static void run() throws IOException {
        Pattern only = Pattern.compile(System.getProperty("only", ""));
        Map<String, List<Pair>> rounds = new LinkedHashMap<>();
        for (int pair = 0; pair < PAIRS; pair++) {
            List<Process> jvms = List.of(start(Jvm.classpathOfRelease(RELEASE)), start(Jvm.classpath()));
            try {
                int coldRounds = FIRST_WARM_UP_ROUNDS;
                boolean http = false;
                for (Workload workload : Workload.values()) {
                    if (only.matcher(workload.title()).find()) {
                        coldRounds = workload.isHttp() && !http ? FIRST_WARM_UP_ROUNDS / 4 : coldRounds;
                        http = workload.isHttp();
                        rounds.computeIfAbsent(workload.title(), title -> new ArrayList<>())
                                .addAll(race(workload, coldRounds, jvms));
                        coldRounds = 0;
                    }
                }
            } finally {
                jvms.forEach(Process::destroy);
            }
        }
        System.out.printf(
                "%n### Against the latest release%n%n| | Release, a second | This build | Ratio | Middle half of the ratios | Ratio of Redis CPU |%n|---|--:|--:|--:|--:|--:|%n");
        rounds.forEach((title, pairs) -> {
            double[] ratios = pairs.stream()
                    .mapToDouble(pair -> pair.build() / pair.release())
                    .sorted()
                    .toArray();
            System.out.printf(
                    Locale.ROOT,
                    "| %s | %,.0f | %,.0f | %.2f | %.2f–%.2f | %.2f |%n",
                    title,
                    Race.median(pairs, Pair::release),
                    Race.median(pairs, Pair::build),
                    ratios[ratios.length / 2],
                    ratios[ratios.length / 4],
                    ratios[ratios.length * 3 / 4],
                    Race.median(pairs, Pair::redisCpuRatio));
        });
    }

    private static Process start(String classpath) throws IOException {
        return new ProcessBuilder(
                        Jvm.java(),
                        "-Xms2g",
                        "-Xmx2g",
                        "-XX:+AlwaysPreTouch",
                        "-cp",
                        classpath,
                        Workload.class.getName())
                .redirectErrorStream(true)
                .start();
    }

    private static List<Pair> race(Workload workload, int coldRounds, List<Process> jvms) throws IOException {
        List<Pair> pairs = new ArrayList<>();
        for (Process jvm : jvms) {
            ask(jvm, workload.name());
        }
        for (int round = -coldRounds - (workload.isHttp() ? HTTP_WARM_UP_ROUNDS : WARM_UP_ROUNDS);
                round < (workload.isHttp() ? ROUNDS / 2 : ROUNDS);
                round++) {
            double[][] figures = new double[2][];
            for (int turn = 0; turn < 2; turn++) {
                // Who goes first alternates.
                int side = Math.floorMod(round + turn, 2);
                figures[side] = Stream.of(StringUtils.tokenizeToStringArray(ask(jvms.get(side), Workload.ROUND), " "))
                        .mapToDouble(Double::parseDouble)
                        .toArray();
            }
            if (round >= 0) {
                pairs.add(new Pair(figures[0][0], figures[1][0], figures[1][1] / figures[0][1]));
            }
        }
        for (Process jvm : jvms) {
            ask(jvm, Workload.END);
        }
        return pairs;
    }

    private static String ask(Process jvm, String order) throws IOException {
        jvm.outputWriter().append(order).append('\n').flush();
        return Jvm.answer(jvm);
    }
}
