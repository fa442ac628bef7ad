package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.rule.StoreName;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.shared.Pulse;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** {@code whyItMayForget} is completed if this Redis is not known to keep all that it is given. */
public record RedisPulse(
        RedisBackend redis, String namespaceTag, Warnings warnings, CompletableFuture<String> whyItMayForget)
        implements Pulse {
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
        if (!policy.equals("noeviction") || !reply[1].equals("1")) {
            whyItMayForget.complete(
                    policy.isEmpty()
                            ? "Redis doesn't say whether it keeps its data, so it may lose that"
                            : policy.equals("noeviction")
                                    ? "Redis has appendonly off, so a restart loses its latest writes"
                                    : "Redis drops keys when it is full");
        }
        if (!policy.isEmpty() && !policy.equals("noeviction")) {
            warnings.raise(
                    "eviction policy",
                    () -> "Redis has maxmemory-policy " + Text.quote(policy)
                            + ", so when it is full it will forget counts and bans without a sign."
                            + " Set it to noeviction, or give the limiter a Redis of its own with ratelimit.redis.url.");
        }
    }
}
