package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.redis.script.Batch;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A command on its way to Redis, and its answer. */
final class PendingCommand extends CompletableFuture<List<Reading>> implements Batch.Member {

    private final Command command;

    private final long startNanos = System.nanoTime();
    private volatile @Nullable Shard shard;
    private volatile boolean asking;
    private volatile boolean alone;

    PendingCommand(Command command) {
        this.command = command;
    }

    @Override
    public Command command() {
        return command;
    }

    /** From now on it shares a script call with no other, whose keys may be on the other side of a migration. */
    void keepAlone() {
        alone = true;
    }

    boolean isAlone() {
        return alone;
    }

    long ageNanos() {
        return System.nanoTime() - startNanos;
    }

    /** Whether it follows an ASK redirection, to a server that is importing its slot. */
    boolean isAsking() {
        return asking;
    }

    void sendTo(Shard target, boolean afterAsk) {
        queueFor(target, afterAsk);
        target.send();
    }

    void queueFor(Shard target, boolean afterAsk) {
        shard = target;
        asking = afterAsk;
        target.queue(this);
    }

    @Override
    public boolean cancel(boolean mayInterrupt) {
        if (isDone()) {
            return false;
        }
        Shard target = shard;
        if (target != null) {
            target.onAbandoned();
        }
        // Cheaper than a CancellationException, whose stack trace an outage would fill in for every command.
        return completeExceptionally(new StoreUnavailableException("No answer came in time", null));
    }
}
