package dev.ratelimit.overload;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.adaptive.AdaptiveLimit;
import dev.ratelimit.internal.adaptive.Sample;
import org.junit.jupiter.api.Test;

class AdaptiveLimitTest {

    /** Samples of a CPU-bound Tomcat, whose backlog of connections came in when the first dip freed the processor. */
    @Test
    void aDipThatLeftManyCallsRunningIsNotTakenForTheBaseline() {
        AdaptiveLimit dipping = AdaptiveLimit.between(1, 1000)
                .next(new Sample(1_064_000, 26, 60, 27, 0), true)
                .next(new Sample(1_529_000, 97, 128, 98, 2), true)
                .next(new Sample(1_572_000, 122, 128, 122, 246), true);
        assertThat(dipping.limit()).isEqualTo(3);

        AdaptiveLimit heldUp = dipping.next(new Sample(1_024_000, 60, 90, 60, 2654), true);
        assertThat(heldUp.limit()).isEqualTo(2);
    }
}
