package dev.ratelimit.testing;

import java.util.List;
import java.util.stream.Stream;

/** A master, a replica, and a sentinel that fails over only once it is asked to. */
public final class SentinelGroup implements AutoCloseable {
    private final RedisProcess master = new RedisProcess().start();
    private final RedisProcess replica = new RedisProcess("replicaof 127.0.0.1 " + master.port()).start();
    private final RedisProcess sentinel;

    public SentinelGroup() {
        Waits.until(
                "the replica follows",
                () -> replica.cli().run("INFO", "replication").contains("master_link_status:up"));
        sentinel = new RedisProcess(
                        "sentinel monitor main 127.0.0.1 " + master.port() + " 1",
                        "sentinel down-after-milliseconds main 600000")
                .start();
        Waits.until(
                "the sentinel knows the replica",
                () -> sentinel.cli().run("SENTINEL", "REPLICAS", "main").contains("master-link-status, ok"));
    }

    public RedisProcess master() {
        return master;
    }

    public RedisProcess sentinel() {
        return sentinel;
    }

    public RedisProcess replica() {
        return replica;
    }

    public List<String> properties() {
        return List.of(
                "spring.data.redis.sentinel.master=main", "spring.data.redis.sentinel.nodes=" + sentinel.address());
    }

    /** Has the sentinel find the master down. */
    public void awaitFailover() {
        sentinel.cli().run("SENTINEL", "SET", "main", "down-after-milliseconds", 1000);
        awaitNewMaster();
    }

    /** Fails over while the old master still takes writes. */
    public void forceFailover() {
        sentinel.cli().run("SENTINEL", "FAILOVER", "main");
        awaitNewMaster();
    }

    private void awaitNewMaster() {
        Waits.until(
                "the sentinel names the replica",
                () -> sentinel.cli()
                        .run("SENTINEL", "get-master-addr-by-name", "main")
                        .endsWith(" " + replica.port()));
    }

    @Override
    public void close() {
        Stream.of(sentinel, replica, master).forEach(RedisProcess::close);
    }
}
