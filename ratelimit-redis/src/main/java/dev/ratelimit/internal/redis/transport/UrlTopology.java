package dev.ratelimit.internal.redis.transport;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;

/** What a URL leads to: one server, until that turns out to be a member of a cluster. */
final class UrlTopology implements Topology {
    private final LettuceDialer dialer;
    private final RedisStandaloneConfiguration server;
    private final RedisSettings settings;
    private final SingleTopology single;
    private volatile Topology current;

    @GuardedBy("this")
    private boolean closed;

    UrlTopology(String name, LettuceDialer dialer, RedisStandaloneConfiguration server, RedisSettings settings) {
        this.dialer = dialer;
        this.server = server;
        this.settings = settings;
        this.single = new SingleTopology(name, this::connect, settings, settings.sharded());
        this.current = single;
    }

    private Connection connect() {
        AsyncConnection connection = dialer.dial(server);
        try {
            // Asked only of a server that has slots, since a proxy may hang up on a command that it doesn't know.
            if (Sharding.hasSlots(connection, settings) && hasOtherMembers(connection)) {
                becomeCluster();
            }
            return connection;
        } catch (RuntimeException e) {
            connection.close();
            throw e;
        }
    }

    private boolean hasOtherMembers(AsyncConnection connection) {
        List<Object> slots = Connection.await(
                connection.query("CLUSTER", "SLOTS").exceptionally(refused -> List.of()), settings.backgroundTimeout());
        return slots.stream()
                        .flatMap(range -> ((List<?>) range).stream().skip(2))
                        .map(member -> SeedNodes.text(((List<?>) member).get(0)) + " " + ((List<?>) member).get(1))
                        .distinct()
                        .count()
                > 1;
    }

    static RedisClusterConfiguration clusterWithLoginOf(RedisStandaloneConfiguration server) {
        RedisClusterConfiguration cluster = new RedisClusterConfiguration();
        cluster.setUsername(server.getUsername());
        cluster.setPassword(server.getPassword());
        return cluster;
    }

    private synchronized void becomeCluster() {
        if (closed || !current.equals(single)) {
            return;
        }
        RedisClusterConfiguration cluster =
                clusterWithLoginOf(server).clusterNode(server.getHostName(), server.getPort());
        current = new ClusterTopology(dialer, cluster, settings);
        current.start();
        single.retire();
    }

    @Override
    public void start() {
        single.start();
    }

    @Override
    public Sharding sharding() {
        return current.sharding();
    }

    @Override
    public @Nullable Shard shardOf(String tag) {
        return current.shardOf(tag);
    }

    @Override
    public boolean isDegraded() {
        return current.isDegraded();
    }

    @Override
    public CompletableFuture<?> firstAttempt() {
        return single.firstAttempt().thenCompose(attempted -> current.firstAttempt());
    }

    @Override
    public synchronized void close() {
        closed = true;
        current.close();
    }
}
