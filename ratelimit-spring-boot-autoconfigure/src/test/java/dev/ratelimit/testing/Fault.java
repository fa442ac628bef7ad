package dev.ratelimit.testing;

import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;

/** The ways in which Redis is made to fail. */
public enum Fault {
    FROZEN,
    KILLED,
    DOWN_AT_START,
    HUNG_AT_START,
    REPLIES_DELAYED,
    REPLIES_DROPPED,
    SCRIPT_FLUSH,
    READONLY,
    OUT_OF_MEMORY,
    WRONG_PASSWORD,
    SENTINEL_FAILOVER,
    CLUSTER_FAILOVER,
    SLOT_MIGRATION;

    /** Servers that are ready for a fault. {@code end} returns once Redis is usable again. */
    record Rig(List<String> properties, Runnable begin, Runnable end, List<AutoCloseable> resources) {}

    /** Whether the fault is there before the application is. */
    public boolean precedesStart() {
        return this == DOWN_AT_START || this == HUNG_AT_START || this == WRONG_PASSWORD;
    }

    public boolean isOutage() {
        return this != SCRIPT_FLUSH && this != SLOT_MIGRATION;
    }

    Rig rig() {
        if (this == SENTINEL_FAILOVER) {
            SentinelGroup group = new SentinelGroup();
            return new Rig(group.properties(), group.master()::kill, group::awaitFailover, List.of(group));
        }
        if (this == CLUSTER_FAILOVER || this == SLOT_MIGRATION) {
            RedisCluster cluster = new RedisCluster();
            return this == CLUSTER_FAILOVER
                    ? new Rig(
                            List.of(cluster.property()),
                            cluster.master(0)::kill,
                            cluster::awaitFailover,
                            List.of(cluster))
                    : new Rig(List.of(cluster.property()), () -> migrateCallers(cluster), () -> {}, List.of(cluster));
        }
        RedisProcess redis = new RedisProcess().start();
        RedisCli cli = redis.cli();
        return switch (this) {
            case FROZEN, HUNG_AT_START -> on(redis.url(), redis::freeze, redis::thaw, redis);
            case KILLED, DOWN_AT_START -> on(redis.url(), redis::kill, redis::start, redis);
            case SCRIPT_FLUSH ->
                on(redis.url(), () -> IntStream.range(0, 30).forEach(i -> cli.run("SCRIPT", "FLUSH")), () -> {}, redis);
            case OUT_OF_MEMORY ->
                on(
                        redis.url(),
                        () -> cli.run("CONFIG", "SET", "maxmemory", 1),
                        () -> cli.run("CONFIG", "SET", "maxmemory", 0),
                        redis);
            case WRONG_PASSWORD ->
                on(
                        "redis://limiter:secret@" + redis.address(),
                        () -> cli.run("ACL", "SETUSER", "limiter", "on", ">other", "~*", "+@all"),
                        () -> cli.run("ACL", "SETUSER", "limiter", ">secret"),
                        redis);
            default -> behindLink(redis);
        };
    }

    private Rig behindLink(RedisProcess redis) {
        FaultyLink link = new FaultyLink(redis.port());
        if (this == REPLIES_DELAYED) {
            return on(
                    link.url(),
                    () -> link.delayReplies(Duration.ofMillis(1500)),
                    () -> link.delayReplies(Duration.ZERO),
                    link,
                    redis);
        }
        if (this == REPLIES_DROPPED) {
            return on(link.url(), () -> link.dropReplies(true), () -> link.dropReplies(false), link, redis);
        }
        // The primary is demoted with its sockets open, and later its address leads to the new one.
        RedisProcess successor = new RedisProcess().start();
        return on(
                link.url(),
                () -> redis.cli().run("REPLICAOF", "127.0.0.1", successor.port()),
                () -> link.leadTo(successor.port()),
                link,
                redis,
                successor);
    }

    private static Rig on(String url, Runnable begin, Runnable end, AutoCloseable... resources) {
        return new Rig(List.of("spring.data.redis.url=" + url), begin, end, List.of(resources));
    }

    /** Moves the slots of all callers that the cluster holds. */
    private static void migrateCallers(RedisCluster cluster) {
        List<List<String>> tags = IntStream.range(0, 3)
                .mapToObj(i -> cluster.master(i).cli().keys("rl1:{????????????????}*").stream()
                        .map(key -> key.substring(0, key.indexOf('}') + 1))
                        .distinct()
                        .toList())
                .toList();
        for (int i = 0; i < 3; i++) {
            for (String tag : tags.get(i)) {
                cluster.migrateSlotOf(tag, i);
            }
        }
    }
}
