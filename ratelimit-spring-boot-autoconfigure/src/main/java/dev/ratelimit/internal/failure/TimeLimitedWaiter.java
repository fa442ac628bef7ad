package dev.ratelimit.internal.failure;

import dev.ratelimit.internal.store.Waiter;
import io.github.resilience4j.timelimiter.TimeLimiter;
import io.github.resilience4j.timelimiter.TimeLimiterConfig;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;

/** Waits on the caller's own thread, under Resilience4j's TimeLimiter. */
public final class TimeLimitedWaiter implements Waiter {

    private final TimeLimiter timeLimiter;

    public TimeLimitedWaiter(Duration timeout) {
        this.timeLimiter = TimeLimiter.of(
                "ratelimit", TimeLimiterConfig.custom().timeoutDuration(timeout).build());
    }

    @Override
    public boolean await(CompletableFuture<?> answer) {
        if (answer.isDone()) {
            return true;
        }
        // An interrupted thread still gets Redis's answer, or setting the flag would be a way around the limit.
        boolean interrupted = Thread.interrupted();
        try {
            timeLimiter.executeFutureSupplier(() -> answer);
            return true;
        } catch (InterruptedException e) {
            interrupted = true;
            return false;
        } catch (Exception e) {
            return !(e instanceof TimeoutException);
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }
}
