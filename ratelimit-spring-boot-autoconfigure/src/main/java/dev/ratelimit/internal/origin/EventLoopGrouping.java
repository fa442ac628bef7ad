package dev.ratelimit.internal.origin;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.store.CommandGrouping;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Batches the store commands of the requests that an event loop reads in one pass.
 *
 * <p>A loop reads its requests one by one, and Redis answers faster than that, so each command would otherwise be sent
 * alone. Here the commands are held until the loop has read all that has arrived. At most one command is held for each
 * of the loop's requests.
 */
public final class EventLoopGrouping implements CommandGrouping {
    private static final ThreadLocal<@Nullable Executor> AFTER_READING = new ThreadLocal<>();

    private record Held(Runnable queue, Runnable send) {}

    private final ThreadLocal<List<Held>> group = ThreadLocal.withInitial(ArrayList::new);

    /**
     * Runs the work, and adds its commands to the loop's current group. The caller must not block for their answers.
     *
     * @param afterReading runs a task on this thread once the loop has read what has arrived; null if this is no
     *     event loop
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
        List<Held> held = group.get();
        if (held.isEmpty()) {
            requireNonNull(AFTER_READING.get()).execute(this::release);
        }
        held.add(new Held(queue, send));
    }

    private void release() {
        List<Held> held = group.get();
        group.remove();
        held.forEach(command -> command.queue().run());
        held.forEach(command -> command.send().run());
    }
}
