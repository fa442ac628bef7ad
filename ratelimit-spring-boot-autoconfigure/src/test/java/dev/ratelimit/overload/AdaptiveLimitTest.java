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

    private static AdaptiveLimit inDip(int dip, double baselineMicros, double perSecond) {
        AdaptiveLimit.History history = AdaptiveLimit.between(1, 1000).history();
        return new AdaptiveLimit(
                1,
                1000,
                2.0 * dip,
                dip,
                baselineMicros,
                perSecond / 1e6,
                new AdaptiveLimit.History(1, dip, history.sinceDip(), history.strained()));
    }

    @Test
    void aDipInWhichCallsStillQueueIsFollowedByADeeperOne() {
        AdaptiveLimit next = inDip(54, 20_000, 164).next(new Sample(1_290_000, 53.6, 54, 54, 165), true);
        assertThat(next.limit()).isEqualTo(27);
    }

    @Test
    void anOverloadThatEndsDuringADipLeavesTheLimitAsItWas() {
        AdaptiveLimit next = inDip(5, 113_000, 40).next(new Sample(1_090_000, 0.1, 4, 28, 0), true);
        assertThat(next.limit()).isEqualTo(10);
        assertThat(next.baselineMicros()).isEqualTo(113_000);
    }
}
