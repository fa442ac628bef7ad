package dev.ratelimit.bench;

import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.testing.Fault;
import dev.ratelimit.testing.FaultDrill;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.ToLongFunction;
import org.springframework.util.Assert;

/** Runs the tests' fault drills at the default timeout, and prints what clients saw. */
final class FaultTable {
    private static final Duration TIMEOUT = Duration.ofMillis(100);
    private static final int RUNS = 3;

    private FaultTable() {}

    static void print() throws Exception {
        // Unreported, so that class loading doesn't count as a slow request.
        drill(Fault.FROZEN, 3);
        System.out.printf(
                "| Fault | Slowest request, ms | Over the limit: new caller | Half-spent caller | Recovery, ms |%n|---|--:|--:|--:|--:|%n");
        for (Fault fault : Fault.values()) {
            row(Text.spell(fault), fault, 2, RUNS);
        }
        row("frozen, with Jedis", Fault.FROZEN, 2, RUNS, "spring.data.redis.client-type=jedis");
        row("killed for 90 s", Fault.KILLED, 90, 1);
    }

    private static FaultDrill.Result drill(Fault fault, int outageSeconds, String... properties) throws Exception {
        return FaultDrill.run(fault, TIMEOUT, Duration.ofSeconds(outageSeconds), properties);
    }

    private static void row(String name, Fault fault, int outageSeconds, int runs, String... properties)
            throws Exception {
        List<FaultDrill.Result> results = new ArrayList<>();
        for (int run = 0; run < runs; run++) {
            results.add(drill(fault, outageSeconds, properties));
        }
        Assert.state(
                results.stream().allMatch(result -> result.loadStatuses().equals(Set.of(200))), "A request failed");
        ToLongFunction<ToLongFunction<FaultDrill.Result>> worst =
                figure -> results.stream().mapToLong(figure).max().orElseThrow();
        System.out.printf(
                "| %s | %d | %d | %d | %s |%n",
                name,
                worst.applyAsLong(result -> result.slowest().toMillis()),
                worst.applyAsLong(result -> result.local().getOrDefault(200, 0L) - FaultDrill.LIMIT),
                worst.applyAsLong(result -> result.servedHalfSpent() - FaultDrill.LIMIT),
                fault.isOutage() ? worst.applyAsLong(result -> result.recovery().toMillis()) : "no outage");
    }
}
