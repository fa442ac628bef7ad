package dev.ratelimit.threads;

import static dev.ratelimit.threads.ThreadOrders.awaitEnd;
import static dev.ratelimit.threads.ThreadOrders.explore;
import static dev.ratelimit.threads.ThreadOrders.race;
import static dev.ratelimit.threads.ThreadOrders.sleepMillis;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.internal.background.Timers;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.IntConsumer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** If Fray lost control of the threads or the clock, the other tests could pass and show nothing. These would fail. */
@Tag(ThreadOrders.TAG)
class ThreadOrdersTest {
    private int count;

    private int countOfARace() {
        count = 0;
        race(() -> count++, () -> count++);
        return count;
    }

    @Test
    void anUnguardedIncrementIsCaught() {
        assertThatThrownBy(() -> explore(50, run -> assertThat(countOfARace()).isEqualTo(2)))
                .hasMessageContaining("but was: 1");
    }

    @Test
    void aSeedGivesTheSameOrders() {
        List<Integer> first = new ArrayList<>();
        List<Integer> second = new ArrayList<>();
        explore(50, run -> first.add(countOfARace()));
        explore(50, run -> second.add(countOfARace()));
        assertThat(second).isEqualTo(first).contains(1, 2);
    }

    /** Each step moves the clock, so equal times show equal steps. */
    @Test
    void aThreadPoolTakesTheSameStepsToo() {
        List<Long> times = new ArrayList<>();
        IntConsumer scenario = run -> {
            try (Timers timers = new Timers()) {
                awaitEnd(timers.scheduler().schedule(() -> {}, 1, TimeUnit.MILLISECONDS), 10);
            }
            times.add(System.nanoTime());
        };
        explore(100, scenario);
        List<Long> first = List.copyOf(times);
        times.clear();
        explore(100, scenario);
        assertThat(times).isEqualTo(first);
    }

    @Test
    void timersKeepSimulatedTime() {
        explore(10, run -> {
            try (Timers timers = new Timers()) {
                Future<?> timer = timers.scheduler().schedule(() -> {}, 1, TimeUnit.HOURS);
                sleepMillis(TimeUnit.MINUTES.toMillis(59));
                assertThat(timer).isNotDone();
                sleepMillis(TimeUnit.MINUTES.toMillis(2));
                assertThat(timer).isDone();
            }
        });
    }
}
