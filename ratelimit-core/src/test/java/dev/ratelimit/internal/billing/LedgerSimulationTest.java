package dev.ratelimit.internal.billing;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** {@code -Dseeds=N} runs more seeds, and {@code -Dseed=N} begins with that one. */
class LedgerSimulationTest {
    // Failing resolvers are logged, and every seed has some.
    private static final Logger LOGS = Logger.getLogger("dev.ratelimit");

    @BeforeAll
    static void quieten() {
        LOGS.setLevel(Level.OFF);
    }

    @AfterAll
    static void restore() {
        LOGS.setLevel(null);
    }

    @Test
    void everyStatementIsWhatWasReallyServedUnderWhatWasBought() {
        int first = Integer.getInteger("seed", 0);
        int seeds = Integer.getInteger("seeds", 200);
        long servedAlone = 0;
        long lateRefunds = 0;
        for (int seed = first; seed < first + seeds; seed++) {
            Simulation simulation = new Simulation(seed, true);
            try {
                simulation.run();
            } catch (AssertionError | RuntimeException e) {
                throw new AssertionError("Seed " + seed + ": " + e.getMessage(), e);
            }
            servedAlone += simulation.servedAlone();
            lateRefunds += simulation.lateRefunds();
        }
        assertThat(servedAlone).as("Calls that were served in an outage").isGreaterThanOrEqualTo(seeds / 100);
        assertThat(lateRefunds).as("Refunds after their period was final").isGreaterThanOrEqualTo(seeds / 100);
    }

    /** Without rates, since a remembered refusal is dropped from its cache by the real time. */
    @Test
    void aSeedReplaysExactly() {
        for (int seed = 0; seed < 5; seed++) {
            assertThat(new Simulation(seed, false).run()).isEqualTo(new Simulation(seed, false).run());
        }
    }
}
