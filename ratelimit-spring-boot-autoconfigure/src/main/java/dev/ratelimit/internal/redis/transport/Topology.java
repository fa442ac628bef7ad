package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.background.Service;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Which server has which slot. */
interface Topology extends Service {

    /** Whether callers in different slots need separate script calls. */
    boolean hasSlots();

    /** Null while no server is known to own the slot. */
    @Nullable
    Shard shardOf(int slot);

    boolean isDegraded();

    CompletableFuture<?> firstAttempt();
}
