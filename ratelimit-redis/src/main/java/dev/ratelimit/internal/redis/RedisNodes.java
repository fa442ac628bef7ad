package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import java.util.List;
import org.springframework.util.StringUtils;

/** Reads the heartbeat without joining it. */
public record RedisNodes(RedisBackend redis, String namespaceTag) {
    private static final Script READ = Script.of("nodes-read");

    public List<String> live() {
        return List.of(StringUtils.tokenizeToStringArray(
                redis.evalText(READ, namespaceTag, List.of("nodes"), List.of()), " "));
    }
}
