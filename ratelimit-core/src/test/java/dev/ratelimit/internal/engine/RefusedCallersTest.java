package dev.ratelimit.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class RefusedCallersTest {
    private final RefusedCallers refused = new RefusedCallers();
    private final Budget budget = Line.budgetOf("{limit: 1/day}");

    @Test
    void theMostRefusedCallerOutlastsManyWhoCameLater() {
        refuse("heavy", 500);
        IntStream.range(0, 10_000).forEach(i -> refuse("light" + i, 20));

        assertThat(refused.top(1)).singleElement().satisfies(first -> {
            assertThat(first.getKey().caller()).isEqualTo(Caller.named("heavy"));
            assertThat(first.getValue()).isEqualTo(500);
        });
        assertThat(refused.top(Integer.MAX_VALUE)).hasSizeLessThanOrEqualTo(2_000);
    }

    private void refuse(String caller, int times) {
        Claim claim = new Claim(budget, Caller.named(caller), 1, false);
        IntStream.range(0, times).forEach(i -> refused.add(claim));
    }
}
