package dev.ratelimit.bench;

import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * What the largest number of rules adds to an application's start-up, each time in a new JVM. Boot parses and indexes the
 * properties even with the limiter switched off, so a figure is the difference from such a start.
 */
public final class StartUp {
    private static final int RULES = 10_000;
    private static final int ROUNDS = Integer.getInteger("rounds", 3);

    private record Cost(double cpuSeconds, double heapMegabytes) {}

    private StartUp() {}

    static void print() throws IOException {
        List<Build> builds = Build.currentAnd(Build.RELEASE);
        // A round is one start with the limiter off, and then one of each build with it on.
        List<List<Cost>> rounds = new ArrayList<>();
        for (int round = 0; round < ROUNDS; round++) {
            List<Cost> costs = new ArrayList<>(List.of(start(builds.get(0), false)));
            for (Build build : builds) {
                costs.add(start(build, true));
            }
            rounds.add(costs);
        }
        System.out.printf(
                Locale.ROOT,
                "%n### Start-up with %,d rules, beyond %.1f s of CPU and %.0f MB with the limiter off%n%n"
                        + "| | CPU added, s | Heap added, MB | This build's CPU ÷ this |%n|---|--:|--:|--:|%n",
                RULES,
                Race.median(rounds, round -> round.get(0).cpuSeconds()),
                Race.median(rounds, round -> round.get(0).heapMegabytes()));
        for (Build build : builds) {
            int own = builds.indexOf(build) + 1;
            System.out.printf(
                    Locale.ROOT,
                    "| %s | %.1f | %.0f | %.2f |%n",
                    build.name(),
                    cpuAdded(rounds, own),
                    Race.median(
                            rounds,
                            round -> round.get(own).heapMegabytes()
                                    - round.get(0).heapMegabytes()),
                    cpuAdded(rounds, 1) / cpuAdded(rounds, own));
        }
    }

    private static double cpuAdded(List<List<Cost>> rounds, int own) {
        return Race.median(
                rounds, round -> round.get(own).cpuSeconds() - round.get(0).cpuSeconds());
    }

    private static Cost start(Build build, boolean isOn) throws IOException {
        double[] answer = Stream.of(build.ask(List.of(), StartUp.class, String.valueOf(isOn))
                        .split(" "))
                .mapToDouble(Double::parseDouble)
                .toArray();
        return new Cost(answer[0], answer[1]);
    }

    /** It is told whether the limiter is on. */
    public static void main(String[] arguments) {
        Benchmarks.exitOnFailure();
        String rules = IntStream.range(0, RULES)
                .mapToObj(i -> "r" + i + ": {match: /p" + i + "/**, key: ip, limit: 100/min}\n")
                .collect(Collectors.joining());
        try (Node node = Node.withRules(rules)
                .set("ratelimit.store=memory", "ratelimit.enabled=" + arguments[0])
                .web()) {
            node.get("/p0/a");
            Duration cpu = ProcessHandle.current().info().totalCpuDuration().orElseThrow();
            Jvm.tell(cpu.toMillis() / 1e3 + " " + Footprints.heapMegabytes());
        }
        System.exit(0);
    }
}
