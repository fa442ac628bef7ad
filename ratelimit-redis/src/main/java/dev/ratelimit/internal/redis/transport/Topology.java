package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.background.Service;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Which server has which slot. */
interface Topology extends Service {

    Sharding sharding();

    /** Null while no server is known to own the tag. */
    @Nullable
    Shard shardOf(String tag);

    boolean isDegraded();

    CompletableFuture<?> firstAttempt();
}
