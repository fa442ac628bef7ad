package dev.ratelimit.internal.failure;

import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Reading;
import io.github.resilience4j.timelimiter.TimeLimiter;
import io.github.resilience4j.timelimiter.TimeLimiterConfig;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Gives up on commands under Resilience4j's TimeLimiter.
 *
 * <p>A timer for each command would cost more than the command. So those of a few milliseconds form a cohort, which is
 * timed from its first member: no command waits longer than the timeout, and none is given less than 15/16 of it.
 */
public final class TimeLimitedBackend implements Backend {
    private static final long MAX_COHORT_NANOS = TimeUnit.MILLISECONDS.toNanos(5);

    private final Backend backend;
    private final TimeLimiter timeLimiter;
    private final Timers timers;
    private final long cohortNanos;
    private final AtomicReference<@Nullable Cohort> newest = new AtomicReference<>();

    public TimeLimitedBackend(Backend backend, Duration timeout, Timers timers) {
        this.backend = backend;
        this.timers = timers;
        this.timeLimiter = TimeLimiter.of(
                "ratelimit", TimeLimiterConfig.custom().timeoutDuration(timeout).build());
        this.cohortNanos = Math.min(MAX_COHORT_NANOS, timeout.toNanos() / 16);
    }

    @Override
    public int partitionOf(String caller) {
        return backend.partitionOf(caller);
    }

    @Override
    public CompletableFuture<List<Reading>> submit(Command command) {
        CompletableFuture<List<Reading>> answer = backend.submit(command);
        while (!answer.isDone() && !join(answer)) {
            Thread.onSpinWait();
        }
        return answer;
    }

    /** Returns false if another thread closed the cohort meanwhile. */
    private boolean join(CompletableFuture<?> answer) {
        Cohort cohort = newest.get();
        long now = System.nanoTime();
        if (cohort != null && !cohort.closed && now - cohort.openedNanos < cohortNanos) {
            cohort.answers.add(answer);
            return !cohort.closed;
        }
        Cohort next = new Cohort(now, answer);
        if (!newest.compareAndSet(cohort, next)) {
            return false;
        }
        next.time();
        if (cohort != null) {
            cohort.close();
        }
        return true;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callbacks take both outcomes.
    private final class Cohort {
        private final long openedNanos;
        private final Queue<CompletableFuture<?>> answers = new ConcurrentLinkedQueue<>();
        private final CompletableFuture<Boolean> allAnswered = new CompletableFuture<>();
        private volatile boolean closed;

        Cohort(long openedNanos, CompletableFuture<?> first) {
            this.openedNanos = openedNanos;
            answers.add(first);
        }

        void time() {
            try {
                timeLimiter
                        .executeCompletionStage(timers.scheduler(), () -> allAnswered)
                        .exceptionally(timedOut -> giveUp());
            } catch (RejectedExecutionException stopped) {
                giveUp();
            }
        }

        void close() {
            closed = true;
            CompletableFuture.allOf(
                            answers.stream().filter(answer -> !answer.isDone()).toArray(CompletableFuture<?>[]::new))
                    .whenComplete((all, failure) -> allAnswered.complete(true));
        }

        private boolean giveUp() {
            closed = true;
            answers.forEach(answer -> answer.cancel(false));
            return false;
        }
    }
}
