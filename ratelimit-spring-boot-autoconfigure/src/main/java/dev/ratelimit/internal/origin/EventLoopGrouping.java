package dev.ratelimit.internal.origin;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.store.CommandGrouping;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * An event loop reads its requests one by one, and Redis answers faster than that, so each would get a call of its own.
 * Here their commands wait until the loop has read all that have arrived. That is at most one for each of its requests.
 */
public final class EventLoopGrouping implements CommandGrouping {
    private static final ThreadLocal<@Nullable Executor> AFTER_READING = new ThreadLocal<>();

    private record Held(Runnable queue, Runnable send) {}

    private final ThreadLocal<List<Held>> burst = ThreadLocal.withInitial(ArrayList::new);

    /**
     * Lets the work's commands join a burst. Its caller must not block for their answers.
     *
     * @param afterReading runs a task on this thread, once the loop has read what has arrived; null if this is no loop
     */
    public static <T> T gather(@Nullable Executor afterReading, Supplier<T> work) {
        AFTER_READING.set(afterReading);
        try {
            return work.get();
        } finally {
            AFTER_READING.set(null);
        }
    }

    @Override
    public boolean isGathering() {
        return EventLoops.isCurrent() && AFTER_READING.get() != null;
    }

    @Override
    public void join(Runnable queue, Runnable send) {
        List<Held> held = burst.get();
        if (held.isEmpty()) {
            requireNonNull(AFTER_READING.get()).execute(this::release);
        }
        held.add(new Held(queue, send));
    }

    private void release() {
        List<Held> held = burst.get();
        burst.remove();
        held.forEach(command -> command.queue().run());
        held.forEach(command -> command.send().run());
    }
}
