package dev.ratelimit.testing;

import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Three masters, the first with a replica that takes over only once it is allowed to. */
public final class RedisCluster implements AutoCloseable {
    private static final int SLOTS = 16_384;

    private final List<RedisProcess> members = Stream.generate(() -> new RedisProcess(
                            "cluster-enabled yes",
                            "cluster-node-timeout 1000",
                            "cluster-require-full-coverage no",
                            "cluster-replica-no-failover yes",
                            "cluster-replica-validity-factor 0")
                    .start())
            .limit(4)
            .toList();

    public RedisCluster() {
        for (int i = 0; i < 3; i++) {
            master(i)
                    .cli()
                    .run(
                            "CLUSTER",
                            Stream.concat(
                                            Stream.of("ADDSLOTS"),
                                            IntStream.range(i * SLOTS / 3, (i + 1) * SLOTS / 3)
                                                    .boxed())
                                    .toArray());
            master(i).cli().run("CLUSTER", "SET-CONFIG-EPOCH", i + 1);
        }
        members.stream()
                .skip(1)
                .forEach(member -> member.cli()
                        .run("CLUSTER", "MEET", "127.0.0.1", master(0).port()));
        Waits.until(
                "the cluster forms",
                () -> members.stream()
                        .map(member -> member.cli().run("CLUSTER", "INFO"))
                        .allMatch(info -> info.contains("cluster_state:ok")
                                && info.contains("slots_ok:16384")
                                && info.contains("known_nodes:4")));
        replica().cli().run("CLUSTER", "REPLICATE", id(master(0)));
        Waits.until(
                "the replica follows",
                () -> replica().cli().run("INFO", "replication").contains("master_link_status:up")
                        && members.stream()
                                .allMatch(member ->
                                        member.cli().run("CLUSTER", "NODES").contains("slave")));
    }

    public RedisProcess master(int index) {
        return members.get(index);
    }

    public RedisProcess replica() {
        return members.get(3);
    }

    public String property() {
        return "spring.data.redis.cluster.nodes=" + master(0).address() + ","
                + master(1).address() + "," + master(2).address();
    }

    public void awaitFailover() {
        replica().cli().run("CONFIG", "SET", "cluster-replica-no-failover", "no");
        Waits.until(
                "the replica takes over",
                () -> replica().cli().run("ROLE").startsWith("master")
                        && replica().cli().run("CLUSTER", "INFO").contains("cluster_state:ok"));
    }

    /** Moves the key's slot to the next master a key at a time, as redis-cli does, pausing in each state. */
    public void migrateSlotOf(String key, int from) {
        endMigration(beginMigration(key, from), from);
    }

    /** Gives the key's slot. */
    public String beginMigration(String key, int from) {
        RedisProcess source = master(from);
        RedisProcess target = master((from + 1) % 3);
        String slot = source.cli().run("CLUSTER", "KEYSLOT", key);
        target.cli().run("CLUSTER", "SETSLOT", slot, "IMPORTING", id(source));
        source.cli().run("CLUSTER", "SETSLOT", slot, "MIGRATING", id(target));
        return slot;
    }

    public void endMigration(String slot, int from) {
        RedisProcess source = master(from);
        RedisProcess target = master((from + 1) % 3);
        for (Object each : source.cli().list("CLUSTER", "GETKEYSINSLOT", slot, 1000)) {
            source.cli().run("MIGRATE", "127.0.0.1", target.port(), each, 0, 5000);
        }
        Waits.sleep(Duration.ofMillis(30));
        Stream.of(target, source, master((from + 2) % 3))
                .forEach(member -> member.cli().run("CLUSTER", "SETSLOT", slot, "NODE", id(target)));
    }

    private static String id(RedisProcess member) {
        return member.cli().run("CLUSTER", "MYID");
    }

    @Override
    public void close() {
        members.forEach(RedisProcess::close);
    }
}
