package dev.ratelimit.internal.aspect;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Keeps slots for as long as the task behind a future runs. Cancelling a {@link CompletableFuture} doesn't stop its task, and hides
 * when that ends. So a future that holds a slot is not cancelled at once, as Spring would at a timeout or a hang-up.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Nobody waits for work that has been given up.
public final class RunningFutures {
    // No task may be behind the future at all, and then nothing else would free its slots.
    private static final Duration MAX_OVERRUN = Duration.ofMinutes(5);

    /**
     * Cancels a future whose time is up. An inner wrapper that sees this exception cancels its own work at once, and
     * doesn't wait again.
     */
    private static final class Overrun extends CancellationException {
        private static final long serialVersionUID = 1;

        Overrun() {
            super("The future has held a concurrency slot for too long after it was given up");
        }
    }

    private RunningFutures() {}

    /** The future that a handler has returned, by itself or as the body of a response. */
    public static @Nullable CompletionStage<?> in(@Nullable Object result) {
        Object body = Responses.isOne(result) ? Responses.bodyOf(requireNonNull(result)) : result;
        return body instanceof CompletionStage<?> stage ? stage : null;
    }

    /** Gives what to return in place of a result that has a future {@link #in} it, so that the request's slots last until that completes. */
    public static Object keepingSlots(Object result, Account account) {
        CompletionStage<?> work = requireNonNull(in(result));
        Entry slots = account.keepSlots();
        if (slots == null) {
            return result;
        }
        CompletableFuture<@Nullable Object> relay = new CompletableFuture<>();
        work.whenComplete((value, failure) -> {
            slots.freeSlots();
            complete(relay, value, failure);
        });
        relay.whenComplete((value, failure) -> {
            if (relay.isCancelled() && mayStopItsTask(work)) {
                cancel(work);
            }
        });
        account.atEnd(ended -> cancelAfter(MAX_OVERRUN, work));
        return Responses.isOne(result) ? Responses.withBody(result, relay) : relay;
    }

    static void complete(
            CompletableFuture<@Nullable Object> relay, @Nullable Object value, @Nullable Throwable failure) {
        if (failure == null) {
            relay.complete(value);
        } else {
            relay.completeExceptionally(failure);
        }
    }

    /** The future that stood in for the work was cancelled. {@code slots} is null if the work holds none. */
    static void giveUp(CompletionStage<?> work, Throwable cancellation, @Nullable Entry slots) {
        if (slots != null) {
            work.whenComplete((value, failure) -> slots.freeSlots());
        }
        if (slots == null || mayStopItsTask(work) || cancellation instanceof Overrun) {
            cancel(work);
        } else {
            cancelAfter(MAX_OVERRUN, work);
        }
    }

    /**
     * A plain CompletableFuture can't stop its task. Libraries such as Reactor and the JDK's HTTP client subclass it so
     * that cancelling does.
     */
    private static boolean mayStopItsTask(CompletionStage<?> work) {
        return work.getClass() != CompletableFuture.class;
    }

    private static void cancel(CompletionStage<?> work) {
        if (work instanceof Future<?> future) {
            future.cancel(true);
        }
    }

    static void cancelAfter(Duration delay, CompletionStage<?> work) {
        CompletableFuture<?> future = work.toCompletableFuture();
        if (!future.isDone()) {
            future.copy()
                    .orTimeout(delay.toNanos(), TimeUnit.NANOSECONDS)
                    .whenComplete((value, failure) -> future.completeExceptionally(new Overrun()));
        }
    }
}
