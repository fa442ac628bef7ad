package dev.ratelimit.internal.redis.transport;

import java.util.concurrent.CompletableFuture;

/** One server, or one connection factory that does its own routing. */
final class SingleTopology implements Topology {

    private final Shard shard;
    private final boolean hasSlots;

    SingleTopology(String name, Connector connector, RedisSettings settings, boolean hasSlots) {
        this.shard = new Shard(name, connector, settings, (calls, error) -> false, 0);
        this.hasSlots = hasSlots;
    }

    @Override
    public void start() {
        shard.start();
    }

    @Override
    public boolean hasSlots() {
        return hasSlots;
    }

    @Override
    public Shard shardOf(int slot) {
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
