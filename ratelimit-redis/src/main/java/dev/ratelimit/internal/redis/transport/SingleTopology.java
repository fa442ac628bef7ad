package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.store.Call;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One server, or one connection factory that does its own routing. */
final class SingleTopology extends Shard implements Topology {
    SingleTopology(String name, Connector connector, RedisSettings settings, @Nullable Boolean sharded) {
        super(name, connector, settings, new Sharding(sharded), 0);
    }

    /**
     * For a server that was sharded while it ran. A script that spanned slots has not run, so its commands go again.
     */
    @Override
    boolean takeOver(List<Call> commands, String error) {
        if (!sharding().learnFrom(error)) {
            return false;
        }
        for (Call command : commands) {
            if (Redirect.of(command).alone()) {
                command.fail(error);
            } else {
                Redirect.keepAlone(command);
                send(command);
            }
        }
        return true;
    }

    @Override
    public Shard shardOf(String tag) {
        return this;
    }
}
