package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.rule.StoreName;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.shared.HeartbeatStore;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * {@code whyItMayForget} is completed at the first inspection, with an empty text if this Redis keeps all that it is
 * given.
 */
public record RedisHeartbeatStore(
        RedisBackend redis, String namespaceTag, Warnings warnings, CompletableFuture<String> whyItMayForget)
        implements HeartbeatStore {
    /** Unlike the other reasons, this is only a suspicion. */
    public static final String DOES_NOT_SAY = "Redis doesn't say whether it keeps its data, so it may lose that";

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
                        List.of("nodes", "overrides", "witness"),
                        List.of(nodeId, life.toMillis(), witnessLife.toSeconds()))
                .split(" ", 4);
        return new Beat(Integer.parseInt(reply[0]), Integer.parseInt(reply[1]), reply[2], reply[3]);
    }

    @Override
    public void inspect() {
        String[] reply = redis.evalText(EVICTION, namespaceTag, List.of("nodes"), List.of())
                .split(" ", -1);
        String policy = reply[0];
        boolean evicts = !policy.isEmpty() && !policy.equals("noeviction");
        if (evicts) {
            whyItMayForget.complete(
                    "Redis has maxmemory-policy " + Text.quote(policy) + ", so when it is full it loses keys");
        } else if (reply[1].equals("0")) {
            whyItMayForget.complete("Redis has appendonly off, so a restart loses its latest writes");
        } else {
            whyItMayForget.complete(policy.isEmpty() || reply[1].isEmpty() ? DOES_NOT_SAY : "");
        }
        if (evicts) {
            warnings.raise(
                    "eviction policy",
                    () -> "Redis has maxmemory-policy " + Text.quote(policy)
                            + ", so when it is full it will forget counts and bans without a sign."
                            + " Set it to noeviction, or give the limiter a Redis of its own with ratelimit.redis.url.");
        }
    }
}
