package dev.ratelimit.testing;

import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.batch.ServerSettings;
import dev.ratelimit.internal.failure.Breaker;
import dev.ratelimit.internal.failure.GroupedTimeouts;
import dev.ratelimit.internal.failure.StoreProblems;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.CommandGrouping;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.function.Function;

/**
 * A store as a test reaches it, with no application around it.
 *
 * @param opener connects a backend that runs on the given clock
 */
public record DirectStore(Verdict.Source source, Function<MicroClock, Backend> opener) {
    /** So long that a busy machine can't send a test of exactness to the local fallback. */
    public static final Duration TIMEOUT = Duration.ofSeconds(20);

    public static final DirectStore MEMORY =
            new DirectStore(Verdict.Source.MEMORY, clock -> new MemoryBackend(clock, MemoryBackend.DEFAULT_CAPACITY));

    private static final Timers TIMERS = new Timers();

    public static ServerSettings serverSettings() {
        return new ServerSettings(
                TIMEOUT,
                new GroupedTimeouts(TIMEOUT, TIMERS),
                server -> new Breaker(server, "", TIMEOUT, new StoreProblems(), change -> {}),
                nanos -> {},
                () -> {},
                Runnable::run,
                new NoGrouping());
    }

    /** Closes what the opener gave. A backend in memory has nothing to close. */
    public static void close(Backend backend) {
        if (backend instanceof Service service) {
            service.close();
        }
    }

    private static final class NoGrouping implements CommandGrouping {
        @Override
        public boolean isGathering() {
            return false;
        }

        @Override
        public void join(Runnable queue, Runnable send) {
            throw new IllegalStateException("No command joins a group outside an event loop.");
        }
    }
}
