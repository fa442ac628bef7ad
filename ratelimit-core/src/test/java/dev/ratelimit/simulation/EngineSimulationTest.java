package dev.ratelimit.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.function.LongUnaryOperator;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** {@code -Dseeds=N} runs more seeds, and {@code -Dseed=N} begins with that one. A seed that fails prints its history. */
class EngineSimulationTest {
    // Outages are logged, and most seeds have some.
    private static final Logger LOGS = Logger.getLogger("dev.ratelimit");

    private static LongUnaryOperator simulation;

    /** Runs a seed, and gives its trace. */
    public static final class Run implements LongUnaryOperator {
        @Override
        public long applyAsLong(long seed) {
            History history = new Script(seed).run();
            try {
                Judge.check(history);
            } catch (AssertionError e) {
                System.out.println(history);
                throw e;
            }
            return history.trace();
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
    void everyAnswerIsOneThatTheManualPromises() {
        int first = Integer.getInteger("seed", 0);
        for (int seed = first; seed < first + Integer.getInteger("seeds", 200); seed++) {
            try {
                simulation.applyAsLong(seed);
            } catch (AssertionError | RuntimeException e) {
                throw new AssertionError("Seed " + seed + ": " + e.getMessage(), e);
            }
        }
    }

    @Test
    void aSeedReplaysExactly() {
        for (int seed = 0; seed < 10; seed++) {
            assertThat(simulation.applyAsLong(seed)).isEqualTo(simulation.applyAsLong(seed));
        }
    }
}
