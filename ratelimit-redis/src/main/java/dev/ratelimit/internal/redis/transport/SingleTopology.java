package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.store.Call;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** One server, or one connection factory that does its own routing. */
final class SingleTopology implements Topology {

    private final Shard shard;
    private final Sharding sharding;

    SingleTopology(String name, Connector connector, RedisSettings settings, Sharding sharding) {
        this.shard = new Shard(name, connector, settings, sharding, this::splitUp, 0);
        this.sharding = sharding;
    }

    /** For a server that was sharded while it ran. A script that spanned slots has not run, so its commands go again. */
    private boolean splitUp(List<Call> commands, String error) {
        if (!sharding.learnFrom(error)) {
            return false;
        }
        for (Call command : commands) {
            if (Detour.of(command).alone()) {
                command.fail(error);
            } else {
                Detour.keepAlone(command);
                shard.send(command);
            }
        }
        return true;
    }

    @Override
    public void start() {
        shard.start();
    }

    @Override
    public Sharding sharding() {
        return sharding;
    }

    @Override
    public Shard shardOf(String tag) {
        return shard;
    }

    @Override
    public boolean isDegraded() {
        return shard.isDegraded();
    }

    @Override
    public CompletableFuture<?> firstAttempt() {
        return shard.firstAttempt();
    }

    @Override
    public void close() {
        shard.close();
    }
}
