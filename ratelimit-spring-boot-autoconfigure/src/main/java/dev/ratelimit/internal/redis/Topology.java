package dev.ratelimit.internal.redis;

import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Which server has which slot. */
interface Topology extends AutoCloseable {

    /** Whether callers in different slots need separate script calls. */
    boolean hasSlots();

    /** Null while no server is known to own the slot. */
    @Nullable
    Shard shardOf(int slot);

    boolean isDegraded();

    CompletableFuture<?> firstAttempt();

    @Override
    void close();
}
