package dev.ratelimit.internal.batch;

import dev.ratelimit.internal.store.Call;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One connection to one server. It never reconnects or resends, since a lost reply may have been a charge. */
public interface Link extends AutoCloseable {
    /**
     * Calls that are answered together.
     *
     * @param reader completes each of them from the reply
     */
    record Part<R>(List<Call> calls, CompletableFuture<R> reply, Consumer<R> reader) {}

    /** Runs the commands in order, in as few parts as it can. Never blocks. */
    List<Part<?>> send(List<Call> batch);

    /** Whether the other end has closed it, so that nothing more can be sent. Asks the server nothing. */
    default boolean wasClosed() {
        return false;
    }

    /** Why it can't be used any more, or null. Asks the server nothing. */
    @Nullable
    String fault();

    @Override
    void close();
}
