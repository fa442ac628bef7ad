package dev.ratelimit.internal.failure;

import static dev.ratelimit.threads.ThreadOrders.awaitEnd;
import static dev.ratelimit.threads.ThreadOrders.explore;
import static dev.ratelimit.threads.ThreadOrders.race;
import static dev.ratelimit.threads.ThreadOrders.sleepMillis;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.batch.Server;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.threads.ThreadOrders;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag(ThreadOrders.TAG)
class GroupedTimeoutsOrdersTest {
    // A group is open for a sixteenth of it.
    private static final Duration TIMEOUT = Duration.ofMillis(32);
    // Simulated time passes while other threads run, and the timeouts take that for pauses.
    private static final long PATIENCE_MILLIS = 300;

    private static Call limitedBy(GroupedTimeouts timeouts) {
        Call call = Server.probe(Command.Op.ACQUIRE, "caller");
        timeouts.limit(call);
        return call;
    }

    @Test
    void aCallThatComesAsItsGroupClosesTimesOutToo() {
        explore(300, run -> {
            try (Timers timers = new Timers()) {
                GroupedTimeouts timeouts = new GroupedTimeouts(TIMEOUT, timers);
                Call answered = limitedBy(timeouts);
                Runnable unanswered = () -> {
                    sleepMillis(1 + run % 2);
                    long start = System.nanoTime();
                    Call call = limitedBy(timeouts);
                    awaitEnd(call, PATIENCE_MILLIS);
                    assertThat(call.isCompletedExceptionally()).isTrue();
                    assertThat(System.nanoTime() - start).isGreaterThanOrEqualTo(TIMEOUT.toNanos() * 15 / 16);
                };
                race(
                        unanswered,
                        unanswered,
                        () -> assertThat(answered.complete(List.of())).isTrue());
            }
        });
    }

    /** The stop finds the timer's thread unstarted, with an open group, or with a closed one. */
    @Test
    void aStopLeavesNoCallWaiting() {
        explore(450, run -> {
            Timers timers = new Timers();
            GroupedTimeouts timeouts = new GroupedTimeouts(TIMEOUT, timers);
            List<Call> early = run % 3 == 0 ? List.of() : List.of(limitedBy(timeouts));
            sleepMillis(1 + run % 4);
            Runnable late = () -> awaitEnd(limitedBy(timeouts), PATIENCE_MILLIS);
            race(late, late, timers::close);
            early.forEach(call -> awaitEnd(call, PATIENCE_MILLIS));
        });
    }

    @Test
    void aStopAsAPauseExtendsTheTimeoutLeavesNoCallWaiting() {
        explore(300, run -> {
            Timers timers = new Timers();
            Call call = limitedBy(new GroupedTimeouts(TIMEOUT, timers));
            sleepMillis(TIMEOUT.toMillis() - 10);
            CompletableFuture.runAsync(() -> sleepMillis(20), timers.scheduler())
                    .join();
            // Each run stops a few steps later, since reading the clock is a step.
            long stopNanos = System.nanoTime() + 5_000L * (run % 100);
            while (System.nanoTime() < stopNanos) {
                Thread.yield();
            }
            timers.close();
            awaitEnd(call, PATIENCE_MILLIS);
        });
    }
}
