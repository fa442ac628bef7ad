package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.rule.StoreName;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.shared.Pulse;
import java.time.Duration;
import java.util.List;

public record RedisPulse(RedisBackend redis, String namespaceTag, Warnings warnings) implements Pulse {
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
                .split(" ", 3);
        return new Beat(Integer.parseInt(reply[0]), reply[1], reply[2]);
    }

    @Override
    public void inspect() {
        String policy = redis.evalText(EVICTION, namespaceTag, List.of("nodes"), List.of());
        if (!policy.isEmpty() && !policy.equals("noeviction")) {
            warnings.raise(
                    "eviction policy",
                    () -> "Redis has maxmemory-policy " + Text.quote(policy)
                            + ", so when it is full it will forget counts and bans without a sign."
                            + " Set it to noeviction, or give the limiter a Redis of its own with ratelimit.redis.url.");
        }
    }
}
