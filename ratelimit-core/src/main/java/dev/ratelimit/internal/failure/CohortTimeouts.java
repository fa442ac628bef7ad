package dev.ratelimit.internal.failure;

import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.store.Timeouts;
import io.github.resilience4j.timelimiter.TimeLimiter;
import io.github.resilience4j.timelimiter.TimeLimiterConfig;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.jspecify.annotations.Nullable;

/**
 * Gives up on commands under Resilience4j's TimeLimiter.
 *
 * <p>A timer for each command would cost more than the command. So those of a few milliseconds form a cohort, which is
 * timed from its first member: no command waits longer than the timeout, and none is given less than 15/16 of it.
 *
 * <p>When the time is up, what this JVM lost of it is added again. So a reply that came during a pause is read first.
 */
public final class CohortTimeouts implements Timeouts {
    private static final int MAX_COHORT_MEMBERS = 512;
    private static final long MAX_COHORT_NANOS = TimeUnit.MILLISECONDS.toNanos(5);

    private static final long MAX_TICK_NANOS = TimeUnit.MILLISECONDS.toNanos(50);
    // So that a reader that is stuck for good can't hold a request for good.
    private static final int MAX_EXTENSIONS = 10;

    private final long timeoutNanos;
    private final Map<ScheduledExecutorService, LostTime> readers = new ConcurrentHashMap<>();
    private final TimeLimiter timeLimiter;
    private final Timers timers;
    private final long cohortNanos;
    private final AtomicReference<@Nullable Cohort> closing = new AtomicReference<>();
    private final AtomicReference<@Nullable Cohort> newest = new AtomicReference<>();

    public CohortTimeouts(Duration timeout, Timers timers) {
        this.timeoutNanos = timeout.toNanos();
        this.timers = timers;
        this.timeLimiter = TimeLimiter.of(
                "ratelimit", TimeLimiterConfig.custom().timeoutDuration(timeout).build());
        this.cohortNanos = Math.min(MAX_COHORT_NANOS, timeoutNanos / 16);
        readsOn(timers.scheduler());
    }

    @Override
    public void readsOn(ScheduledExecutorService reader) {
        readers.computeIfAbsent(
                reader,
                thread -> new LostTime(thread, Math.min(MAX_TICK_NANOS, Math.max(1_000_000, timeoutNanos / 10))));
    }

    @Override
    public void limit(CompletableFuture<?> answer) {
        while (!answer.isDone() && !join(answer)) {
            Thread.onSpinWait();
        }
    }

    /** Returns false if another thread closed the cohort meanwhile. */
    private boolean join(CompletableFuture<?> answer) {
        Cohort cohort = newest.get();
        long now = System.nanoTime();
        if (cohort != null && !cohort.closed && now - cohort.openedNanos < cohortNanos && cohort.add(answer)) {
            return !cohort.closed;
        }
        Cohort next = new Cohort(now, answer);
        if (!newest.compareAndSet(cohort, next)) {
            return false;
        }
        next.time();
        if (cohort != null) {
            cohort.closed = true;
            // One cohort later, so that its members have nearly always been answered.
            Optional.ofNullable(closing.getAndSet(cohort)).ifPresent(Cohort::endWhenAnswered);
        }
        return true;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callbacks take both outcomes.
    private final class Cohort {
        private final long openedNanos;
        // An array, which is several times quicker to look through than a linked queue.
        private final AtomicReferenceArray<@Nullable CompletableFuture<?>> answers =
                new AtomicReferenceArray<>(MAX_COHORT_MEMBERS);
        private final AtomicInteger members = new AtomicInteger();
        private final CompletableFuture<Boolean> allAnswered = new CompletableFuture<>();
        private final Map<LostTime, Long> lostBefore = new HashMap<>();
        private volatile boolean closed;

        Cohort(long openedNanos, CompletableFuture<?> first) {
            this.openedNanos = openedNanos;
            add(first);
        }

        /** Returns false if the cohort is full. */
        boolean add(CompletableFuture<?> answer) {
            int place = members.getAndIncrement();
            if (place < MAX_COHORT_MEMBERS) {
                answers.set(place, answer);
            }
            return place < MAX_COHORT_MEMBERS;
        }

        private List<CompletableFuture<?>> unanswered() {
            List<CompletableFuture<?>> open = new ArrayList<>();
            for (int place = 0, count = Math.min(members.get(), MAX_COHORT_MEMBERS); place < count; place++) {
                CompletableFuture<?> answer = answers.get(place);
                if (answer != null && !answer.isDone()) {
                    open.add(answer);
                }
            }
            return open;
        }

        void time() {
            readers.values().forEach(reader -> lostBefore.put(reader, reader.read(timeoutNanos)));
            try {
                timeLimiter
                        .executeCompletionStage(timers.scheduler(), () -> allAnswered)
                        .whenComplete((answered, timedOut) -> {
                            if (timedOut != null) {
                                timeIsUp(0);
                            }
                        });
            } catch (RejectedExecutionException stopped) {
                giveUp();
            }
        }

        void endWhenAnswered() {
            CompletableFuture.allOf(unanswered().toArray(CompletableFuture<?>[]::new))
                    .whenComplete((all, failure) -> allAnswered.complete(true));
        }

        private void timeIsUp(int extensions) {
            closed = true;
            if (unanswered().isEmpty()) {
                return;
            }
            long lost = lostBefore.entrySet().stream()
                    .mapToLong(reader -> reader.getKey().read(timeoutNanos) - reader.getValue())
                    .max()
                    .orElse(0);
            long left = openedNanos + timeoutNanos + lost - System.nanoTime();
            // A pause may have begun just as the time ran out, or just after a tick.
            if (lost > 0 && extensions == 0) {
                left = Math.max(left, timeoutNanos / 10);
            }
            if (left <= 0 || extensions == MAX_EXTENSIONS || timers.scheduler().isShutdown()) {
                giveUp();
                return;
            }
            timers.scheduler().schedule(() -> timeIsUp(extensions + 1), left, TimeUnit.NANOSECONDS);
        }

        private void giveUp() {
            closed = true;
            unanswered().forEach(answer -> answer.cancel(false));
        }
    }
}
