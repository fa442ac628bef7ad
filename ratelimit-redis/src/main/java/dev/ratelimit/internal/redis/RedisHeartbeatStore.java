package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.rule.StoreName;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.shared.HeartbeatStore;
import dev.ratelimit.internal.store.ChangeHost;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * {@code whyItMayForget} is completed at the first inspection, with an empty text if this Redis keeps all that it is
 * given.
 */
public record RedisHeartbeatStore(
        RedisBackend redis, String namespaceTag, Warnings warnings, CompletableFuture<String> whyItMayForget)
        implements HeartbeatStore {
    /** Unlike the other reasons, this is only a suspicion. */
    public static final String DOES_NOT_SAY =
            "Redis doesn't say whether it keeps its data, since it doesn't answer INFO, so it may lose its counts";

    // Nothing lists the servers behind a proxy. So many tags reach each of a few dozen.
    private static final int TAGS_FOR_ALL_SHARDS = 256;

    private static final Script BEAT = Script.of("heartbeat");
    private static final Script EVICTION = Script.of("eviction-policy");

    @Override
    public StoreName store() {
        return StoreName.REDIS;
    }

    @Override
    public Beat beat(String nodeId, Duration life, Duration witnessLife) {
        String[] reply = redis.evalText(
                        BEAT,
                        namespaceTag,
                        List.of("nodes", "overrides", "witness", "changes"),
                        List.of(nodeId, life.toMillis(), witnessLife.toSeconds()))
                .split(" ", 5);
        return new Beat(
                Integer.parseInt(reply[0]),
                Integer.parseInt(reply[1]),
                reply[2],
                new ChangeHost.Versions(reply[3], reply[4]));
    }

    @Override
    public void inspect() {
        List<String[]> replies = inspectEachShard();
        String policy = replies.stream()
                .map(reply -> reply[0])
                .filter(own -> !own.isEmpty() && !own.equals("noeviction"))
                .findFirst()
                .orElse("");
        boolean evicts = !policy.isEmpty();
        if (evicts) {
            whyItMayForget.complete(
                    "Redis has maxmemory-policy " + Text.quote(policy) + ", so when it is full it loses keys");
        } else if (replies.stream().anyMatch(reply -> reply[1].equals("0"))) {
            boolean keptItsData = "".equals(whyItMayForget.getNow(null));
            whyItMayForget.complete("Redis has appendonly off, so a restart loses its latest writes");
            if (keptItsData) {
                warnings.raise(
                        "the appendonly setting",
                        () ->
                                "Redis had appendonly on at start-up, and now has it off, as after a failover. A restart would lose counts,"
                                        + " and the statements and credit of billed rules. Set appendonly yes on every server.");
            }
        } else {
            whyItMayForget.complete(replies.stream().flatMap(Stream::of).anyMatch(String::isEmpty) ? DOES_NOT_SAY : "");
        }
        if (evicts) {
            warnings.raise(
                    "eviction policy",
                    () -> "Redis has maxmemory-policy " + Text.quote(policy)
                            + ", so when it is full it will forget counts and bans without a sign."
                            + " Set it to noeviction, or give the limiter a Redis of its own with ratelimit.redis.url.");
        }
    }

    /** Gives each answer's eviction policy, and whether it has appendonly. A shard that is away gives none. */
    private List<String[]> inspectEachShard() {
        boolean isSharded = !redis.partitionOf(namespaceTag).isEmpty();
        List<CompletableFuture<@Nullable String>> others = IntStream.range(0, isSharded ? TAGS_FOR_ALL_SHARDS : 0)
                .mapToObj(i -> redis.evalAsync(
                                EVICTION, Digests.of("shard" + i, Digests.CALLER_CHARS), List.of("nodes"), List.of())
                        .orTimeout(redis.settings().backgroundTimeout().toMillis(), TimeUnit.MILLISECONDS)
                        .<@Nullable String>handle((reply, away) -> reply))
                .toList();
        return Stream.concat(
                        Stream.of(redis.evalText(EVICTION, namespaceTag, List.of("nodes"), List.of())),
                        others.stream().map(CompletableFuture::join))
                .filter(Objects::nonNull)
                .map(reply -> reply.split(" ", -1))
                .toList();
    }
}
