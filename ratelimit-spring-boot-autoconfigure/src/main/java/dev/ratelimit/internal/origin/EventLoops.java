package dev.ratelimit.internal.origin;

import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Warnings;
import java.util.Collection;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;
import reactor.core.scheduler.Schedulers;

/** Keeps what may block off Reactor's event loops. Its nested class loads only if Reactor is there. */
public final class EventLoops {
    public static final boolean REACTOR =
            ClassUtils.isPresent("reactor.core.scheduler.Schedulers", EventLoops.class.getClassLoader());

    private EventLoops() {}

    public static boolean isCurrent() {
        return REACTOR && Reactor.isNonBlocking();
    }

    /**
     * Warns that a call blocks an event loop. It doesn't throw, because some applications work well enough that way.
     */
    public static void warnIfCurrent(Object call, Warnings warnings) {
        if (isCurrent()) {
            warnings.raise(
                    "the event loop",
                    () -> call + " blocks the event loop "
                            + Thread.currentThread().getName()
                            + " while it waits for the rate limiter. Return a Mono or a Flux, or use acquireAsync.");
        }
    }

    /**
     * The executor on which the origin's caller can be read without blocking an event loop. Null if it can be read at
     * once on this thread.
     *
     * @param mayBlock whether reading calls code of the application's that may block
     */
    @SuppressWarnings("FutureReturnValueIgnored") // Fetching doesn't fail, and the task reports its own failure.
    public static @Nullable Executor readerOf(
            Origin origin, Supplier<Collection<KeySource>> sources, boolean mayBlock) {
        CompletableFuture<?> fetched = origin.fetch(sources);
        if (fetched == null) {
            return mayBlock && isCurrent() ? Reactor.BLOCKING : null;
        }
        return task -> fetched.thenRunAsync(task, mayBlock ? Reactor.BLOCKING : Runnable::run);
    }

    /** Where work goes on after a wait: on the kind of thread that it is on now. */
    public static Executor likeCurrent(Origin origin) {
        return isCurrent() ? Objects.requireNonNullElse(origin.eventLoop(), Reactor.PARALLEL) : Reactor.BLOCKING;
    }

    private static final class Reactor {
        static final Executor BLOCKING = task -> Schedulers.boundedElastic().schedule(task);
        static final Executor PARALLEL = task -> Schedulers.parallel().schedule(task);

        static boolean isNonBlocking() {
            return Schedulers.isInNonBlockingThread();
        }
    }
}
