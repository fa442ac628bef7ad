package dev.ratelimit.internal.adaptive;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;

/** Runs a simulation on each seed, holds its figures to their bounds, and prints the worst of each for the manual. */
final class Seeds {
    private static final int FIRST = Integer.getInteger("seed", 0);
    private static final int COUNT = Integer.getInteger("seeds", 200);

    private record Figure(double value, double bound, long seed) {}

    private final Map<String, Figure> worst = new TreeMap<>();
    private long seed;

    private Seeds() {}

    static void each(String title, BiConsumer<Draw, Seeds> simulation) {
        Seeds seeds = new Seeds();
        for (seeds.seed = FIRST; seeds.seed < FIRST + COUNT; seeds.seed++) {
            simulation.accept(new Draw(seeds.seed), seeds);
        }
        seeds.worst.forEach((name, figure) -> System.out.printf("Simulated, %s: %s: %s%n", title, name, figure));
        assertThat(seeds.worst)
                .isNotEmpty()
                .allSatisfy((name, figure) -> assertThat(figure.value())
                        .as("%s, seed %d", name, figure.seed())
                        .isLessThanOrEqualTo(figure.bound()));
    }

    void atMost(double bound, String name, double value) {
        worst.merge(
                name,
                new Figure(value, bound, seed),
                (known, next) -> Double.compare(next.value(), known.value()) > 0 ? next : known);
    }
}
