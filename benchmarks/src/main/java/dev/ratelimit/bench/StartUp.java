package dev.ratelimit.bench;

import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** What the largest number of rules costs an application at start-up, each time in a new JVM. */
public final class StartUp {
    private StartUp() {}

    static void print() throws IOException {
        System.out.printf("%n### Start-up%n%n| | Heap, MB | CPU, s |%n|---|--:|--:|%n");
        // Boot keeps its own index of every property, which the second row shows apart.
        for (String setUp : List.of("1 rule", "10000 rules, switched off", "10000 rules")) {
            List<double[]> runs = new ArrayList<>();
            for (int run = 0; run < 3; run++) {
                Process jvm = new ProcessBuilder(Jvm.java(), "-cp", Jvm.classpath(), StartUp.class.getName(), setUp)
                        .redirectErrorStream(true)
                        .start();
                runs.add(Stream.of(Jvm.answer(jvm).split(" "))
                        .mapToDouble(Double::parseDouble)
                        .toArray());
                jvm.onExit().join();
            }
            System.out.printf(
                    Locale.ROOT,
                    "| %s | %.0f | %.1f |%n",
                    setUp,
                    Race.median(runs, run -> run[0]),
                    Race.median(runs, run -> run[1]));
        }
    }

    public static void main(String[] arguments) {
        String rules = IntStream.range(0, Integer.parseInt(arguments[0].split(" ", 2)[0]))
                .mapToObj(i -> "r" + i + ": {match: /p" + i + "/**, key: ip, limit: 100/min}\n")
                .collect(Collectors.joining());
        try (Node node = Node.withRules(rules)
                .set("ratelimit.store=memory", "ratelimit.enabled=" + !arguments[0].endsWith("off"))
                .web()) {
            node.get("/p0/a");
            double cpuSeconds = (double) ProcessHandle.current()
                            .info()
                            .totalCpuDuration()
                            .orElseThrow()
                            .toMillis()
                    / 1000;
            Jvm.tell(Footprints.heapMegabytes() + " " + cpuSeconds);
        }
        System.exit(0);
    }
}
