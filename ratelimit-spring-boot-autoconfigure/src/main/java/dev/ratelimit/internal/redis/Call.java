package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Reading;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A command on its way to Redis, and its answer. */
final class Call extends CompletableFuture<List<Reading>> {

    private final Command command;
    private final int slot;
    private final long startNanos = System.nanoTime();
    private volatile @Nullable Shard shard;
    private volatile boolean asking;

    Call(Command command, int slot) {
        this.command = command;
        this.slot = slot;
    }

    Command command() {
        return command;
    }

    int slot() {
        return slot;
    }

    long ageNanos() {
        return System.nanoTime() - startNanos;
    }

    /** Whether it follows an ASK redirection, to a server that is importing its slot. */
    boolean isAsking() {
        return asking;
    }

    void sendTo(Shard target, boolean afterAsk) {
        shard = target;
        asking = afterAsk;
        target.submit(this);
    }

    @Override
    public boolean cancel(boolean mayInterrupt) {
        boolean wasWaiting = !isDone();
        Shard target = shard;
        if (wasWaiting && target != null) {
            target.onAbandoned(this);
        }
        return super.cancel(mayInterrupt);
    }
}
