package dev.ratelimit.internal.adaptive;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.adaptive.AdaptiveLimit.Evidence;
import dev.ratelimit.internal.adaptive.AdaptiveLimit.Load;
import dev.ratelimit.internal.adaptive.AdaptiveLimit.Round;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class AdaptiveLimitTest {
    private final AdaptiveLimit suspecting = AdaptiveLimit.open(2).on(new Evidence.Queue(load(90, 720), 30));

    private static Load load(double running, long millis) {
        Timings timings = new Timings();
        IntStream.range(0, 100).forEach(call -> timings.add("/", 1000 * millis));
        return new Load(running, timings);
    }

    private static Round round(double running, long millis) {
        return new Round(load(running, millis), 0, 0);
    }

    @Test
    void itCutsUntilCallsGetNoFasterAndHoldsTwiceTheWidth() {
        AdaptiveLimit second = suspecting.after(round(30, 240));
        AdaptiveLimit third = second.after(round(10, 80));
        AdaptiveLimit held = third.after(round(3, 80));
        assertThat(new double[] {
                    second.state().limit(), third.state().limit(), held.state().limit()
                })
                .containsExactly(10, 10 / 3.0, 21);
        assertThat(held.after(round(21, 168)).state().limit()).isEqualTo(21);
    }

    @Test
    void aCutThatMadeNothingFasterIsUndone() {
        assertThat(suspecting.after(round(30, 700)).state()).isInstanceOf(AdaptiveLimit.Open.class);
    }

    @Test
    void moreOfAQuickRouteDoesNotPassForFasterCalls() {
        Load before = load(90, 720);
        before.timings().add("/quick", 1000);
        Load after = load(30, 720);
        IntStream.range(0, 1000).forEach(call -> after.timings().add("/quick", 1000));
        AdaptiveLimit cut = AdaptiveLimit.open(2).on(new Evidence.Queue(before, 30));
        assertThat(cut.after(new Round(after, 0, 0)).state()).isInstanceOf(AdaptiveLimit.Open.class);
    }

    @Test
    void aStarvedCpuLimitsOnlyTheCallsThatCompute() {
        AdaptiveLimit starved = AdaptiveLimit.open(2).on(new Evidence.StarvedCpu());
        assertThat(starved.state().limit()).isEqualTo(5);
        assertThat(starved.after(new Round(load(17, 100), 0, 5)).state().limit())
                .isEqualTo(17);
    }

    @Test
    void callsBehindABusySchedulerAreNotTakenForIdleOnes() {
        AdaptiveLimit starved = AdaptiveLimit.open(2).on(new Evidence.StarvedCpu());
        assertThat(starved.after(new Round(load(400, 1000), 0, 20)).state().limit())
                .isEqualTo(5);
    }

    @Test
    void fallingTrafficDoesNotLowerTheLimit() {
        AdaptiveLimit held =
                suspecting.after(round(30, 240)).after(round(10, 80)).after(round(3, 80));
        assertThat(held.after(round(2, 80)).state().limit()).isEqualTo(21);
    }
}
