package dev.ratelimit.bench;

import dev.ratelimit.testing.Jvm;
import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.springframework.util.StringUtils;

/**
 * This build beside earlier ones. Each runs in a JVM of its own, and they take turns in every round. A figure is the
 * median of the rounds' ratios, over several sets of JVMs, since two JVMs compile the same code differently.
 */
final class Comparison {
    private static final int PAIRS = Integer.getInteger("pairs", 2);
    private static final int ROUNDS = Integer.getInteger("rounds", 25);
    private static final int WARM_UP_ROUNDS = 12;
    // The compiler shares the cores with 64 threads, and takes this long over code that is new to a JVM.
    private static final int FIRST_WARM_UP_ROUNDS = 60;

    private record Figures(double perSecond, double redisCpu) {}

    /** One round's figures, of each build that ran. */
    private record Turns(Map<Build, Figures> figures) {
        Figures of(Build build) {
            return Objects.requireNonNull(figures.get(build));
        }
    }

    private Comparison() {}

    static void run() throws IOException {
        List<Workload> workloads = Options.picked(Workload.values(), Workload::title);
        List<Build> builds = Build.currentAnd(Build.EARLY, Build.RELEASE);
        Map<Workload, List<Turns>> rounds = new EnumMap<>(Workload.class);
        for (int pair = 0; pair < PAIRS; pair++) {
            Map<Build, Process> jvms = new LinkedHashMap<>();
            try {
                for (Build build : builds) {
                    jvms.put(build, build.start(Build.FIXED_HEAP, Workload.class));
                }
                Set<Workload.Entrance> warm = EnumSet.noneOf(Workload.Entrance.class);
                for (Workload workload : workloads) {
                    Map<Build, Process> able = new LinkedHashMap<>(jvms);
                    able.keySet().removeIf(build -> workload.isReactive() && !build.isReactive());
                    rounds.computeIfAbsent(workload, each -> new ArrayList<>())
                            .addAll(race(workload, warm.add(workload.entrance()), able));
                }
            } finally {
                jvms.values().forEach(Process::destroy);
            }
        }
        print(builds.get(0), builds.subList(1, builds.size()), rounds);
    }

    private static List<Turns> race(Workload workload, boolean cold, Map<Build, Process> jvms) throws IOException {
        for (Process jvm : jvms.values()) {
            ask(jvm, workload.name());
        }
        // A round over HTTP is four times as long.
        int warmUps = Options.warmUpRounds(
                (WARM_UP_ROUNDS + (cold ? FIRST_WARM_UP_ROUNDS : 0)) / (workload.isHttp() ? 4 : 1));
        List<Map.Entry<Build, Process>> sides = List.copyOf(jvms.entrySet());
        List<Turns> rounds = new ArrayList<>();
        for (int round = -warmUps; round < (workload.isHttp() ? Math.max(1, ROUNDS / 2) : ROUNDS); round++) {
            Map<Build, Figures> figures = new LinkedHashMap<>();
            for (int turn = 0; turn < sides.size(); turn++) {
                // Who goes first rotates.
                Map.Entry<Build, Process> side = sides.get(Math.floorMod(round + turn, sides.size()));
                String[] answer = StringUtils.tokenizeToStringArray(ask(side.getValue(), Workload.ROUND), " ");
                figures.put(side.getKey(), new Figures(Double.parseDouble(answer[0]), Double.parseDouble(answer[1])));
            }
            if (round >= 0) {
                rounds.add(new Turns(figures));
            }
        }
        for (Process jvm : jvms.values()) {
            ask(jvm, Workload.END);
        }
        return rounds;
    }

    private static String ask(Process jvm, String order) throws IOException {
        jvm.outputWriter().append(order).append('\n').flush();
        return Jvm.answer(jvm);
    }

    private static void print(Build current, List<Build> others, Map<Workload, List<Turns>> results) {
        System.out.printf("%n### Against earlier builds%n%n| | This build, a second |");
        others.forEach(other -> System.out.printf(" %s | Ratio (middle half) | Ratio of Redis CPU |", other.name()));
        System.out.printf("%n|---|--:|%s%n", "--:|--:|--:|".repeat(others.size()));
        results.forEach((workload, rounds) -> {
            System.out.printf("| %s | %s |", workload.title(), perSecond(rounds, current));
            others.forEach(other -> System.out.printf(" %s |", cells(workload, rounds, current, other)));
            System.out.println();
        });
    }

    private static String cells(Workload workload, List<Turns> rounds, Build current, Build other) {
        if (!rounds.get(0).figures().containsKey(other)) {
            return "– | – | –";
        }
        double redisCpu = Race.median(
                rounds, round -> round.of(current).redisCpu() / round.of(other).redisCpu());
        return String.join(
                " | ",
                perSecond(rounds, other),
                Race.withMiddleHalf(
                        rounds,
                        round -> round.of(current).perSecond() / round.of(other).perSecond()),
                workload.isInMemory() ? "–" : String.format(Locale.ROOT, "%.2f", redisCpu));
    }

    private static String perSecond(List<Turns> rounds, Build build) {
        return String.format(
                Locale.ROOT,
                "%,.0f",
                Race.median(rounds, round -> round.of(build).perSecond()));
    }
}
