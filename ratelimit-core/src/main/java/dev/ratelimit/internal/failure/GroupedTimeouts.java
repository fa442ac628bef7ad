package dev.ratelimit.internal.failure;

import dev.ratelimit.internal.background.Inbox;
import dev.ratelimit.internal.background.Timers;
import io.github.resilience4j.timelimiter.TimeLimiter;
import io.github.resilience4j.timelimiter.TimeLimiterConfig;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/**
 * Times out commands, through Resilience4j's TimeLimiter.
 *
 * <p>A timer for each command would cost more than the command. So the commands of a few milliseconds form a group, and
 * one timer is started for those that are still unanswered when the group closes. No command waits longer than the
 * timeout, and none is given less than 15/16 of it.
 *
 * <p>The exception is a pause of this JVM. Time in which the threads that read replies could not run is added to the
 * timeout, so that a reply that came during the pause is read first.
 */
@SuppressWarnings("FutureReturnValueIgnored") // The callbacks take both outcomes.
public final class GroupedTimeouts {
    private static final long MAX_GROUP_NANOS = TimeUnit.MILLISECONDS.toNanos(5);
    private static final long MAX_TICK_NANOS = TimeUnit.MILLISECONDS.toNanos(50);
    // The extensions are bounded, so that a stuck reader thread can't hold a request for good.
    private static final int MAX_EXTENSIONS = 10;

    private final ScheduledExecutorService timer;
    private final long groupNanos;
    // What is left of the timeout when a group closes.
    private final long limitNanos;
    private final TimeLimiter timeLimiter;
    private final Map<ScheduledExecutorService, PauseDetector> readers = new ConcurrentHashMap<>();
    private final Inbox<CompletableFuture<?>> newest = new Inbox<>();

    public GroupedTimeouts(Duration timeout, Timers timers) {
        this.timer = timers.scheduler();
        this.groupNanos = Math.min(MAX_GROUP_NANOS, timeout.toNanos() / 16);
        this.limitNanos = timeout.toNanos() - groupNanos;
        this.timeLimiter = TimeLimiter.of(
                "ratelimit",
                TimeLimiterConfig.custom()
                        .timeoutDuration(Duration.ofNanos(limitNanos))
                        .build());
        readsOn(timer);
    }

    /** Names a thread that reads the store's replies. Time in which it can't run is not held against the store. */
    public void readsOn(ScheduledExecutorService reader) {
        readers.computeIfAbsent(
                reader,
                thread -> new PauseDetector(thread, Math.min(MAX_TICK_NANOS, Math.max(1_000_000, limitNanos / 10))));
    }

    /** Cancels the future if the store has had its time and not answered. */
    public void limit(CompletableFuture<?> answer) {
        if (newest.add(answer) && !start(() -> timer.schedule(this::closeGroup, groupNanos, TimeUnit.NANOSECONDS))) {
            closeGroup();
        }
    }

    /** Starts a timer, and returns false if it may never fire. A scheduler that is just stopping drops it silently. */
    private boolean start(Runnable scheduling) {
        try {
            scheduling.run();
            return !timer.isShutdown();
        } catch (RejectedExecutionException stopped) {
            return false;
        }
    }

    private void closeGroup() {
        List<CompletableFuture<?>> unanswered = newest.takeAll();
        unanswered.removeIf(CompletableFuture::isDone);
        if (!unanswered.isEmpty()) {
            new Group(unanswered).time();
        }
    }

    private final class Group {
        private final List<CompletableFuture<?>> answers;
        private final long closedNanos = System.nanoTime();
        private final Map<PauseDetector, Long> lostBefore = new HashMap<>();

        Group(List<CompletableFuture<?>> answers) {
            this.answers = answers;
        }

        void time() {
            readers.values().forEach(reader -> lostBefore.put(reader, reader.read(limitNanos)));
            startOrCancel(() -> timeLimiter
                    .executeCompletionStage(
                            timer, () -> CompletableFuture.allOf(answers.toArray(CompletableFuture<?>[]::new)))
                    .whenComplete((answered, failure) -> timeIsUp(0)));
        }

        private void timeIsUp(int extensions) {
            if (answers.stream().allMatch(CompletableFuture::isDone)) {
                return;
            }
            long lost = lostBefore.entrySet().stream()
                    .mapToLong(reader -> reader.getKey().read(limitNanos) - reader.getValue())
                    .max()
                    .orElse(0);
            long left = closedNanos + limitNanos + lost - System.nanoTime();
            // A pause may have begun just as the time ran out, or just after a tick.
            long more = lost > 0 && extensions == 0 ? Math.max(left, limitNanos / 10) : left;
            if (more <= 0 || extensions == MAX_EXTENSIONS) {
                cancel();
            } else {
                startOrCancel(() -> timer.schedule(() -> timeIsUp(extensions + 1), more, TimeUnit.NANOSECONDS));
            }
        }

        private void startOrCancel(Runnable scheduling) {
            if (!start(scheduling)) {
                cancel();
            }
        }

        private void cancel() {
            answers.forEach(answer -> answer.cancel(false));
        }
    }
}
