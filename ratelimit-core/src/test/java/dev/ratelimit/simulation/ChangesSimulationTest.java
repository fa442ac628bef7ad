package dev.ratelimit.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.function.LongUnaryOperator;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** {@code -Dseeds=N} runs more seeds, and {@code -Dseed=N} begins with that one. A seed that fails prints what happened. */
class ChangesSimulationTest {
    // Outages are logged, and most seeds have some.
    private static final Logger LOGS = Logger.getLogger("dev.ratelimit");

    private static LongUnaryOperator simulation;

    /** Runs a seed, and gives its trace. */
    public static final class Run implements LongUnaryOperator {
        @Override
        public long applyAsLong(long seed) {
            return new ChangesScript(seed).run();
        }
    }

    @BeforeAll
    static void load() throws ReflectiveOperationException {
        LOGS.setLevel(Level.OFF);
        simulation = new SimulatingLoader().newCopyOf(Run.class);
    }

    @AfterAll
    static void restore() {
        LOGS.setLevel(null);
    }

    @Test
    void everyNodeFollowsTheStoreWithinTwoSecondsAndKeepsWhatItKnowsWithoutIt() {
        int first = Integer.getInteger("seed", 0);
        for (int seed = first; seed < first + Integer.getInteger("seeds", 100); seed++) {
            try {
                simulation.applyAsLong(seed);
            } catch (AssertionError | RuntimeException e) {
                throw new AssertionError("Seed " + seed + ": " + e.getMessage(), e);
            }
        }
    }

    @Test
    void aSeedReplaysExactly() {
        for (int seed = 0; seed < 5; seed++) {
            assertThat(simulation.applyAsLong(seed)).isEqualTo(simulation.applyAsLong(seed));
        }
    }
}
