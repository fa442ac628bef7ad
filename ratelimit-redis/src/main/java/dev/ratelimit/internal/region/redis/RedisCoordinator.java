package dev.ratelimit.internal.region.redis;

import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.region.Coordinator;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.util.StringUtils;

public record RedisCoordinator(RedisBackend redis, String namespaceTag) implements Coordinator {
    private static final Script READ = Script.of("reports-read");
    private static final Script POST = Script.of("reports-post");
    private static final List<String> KEY = List.of("reports");

    @Override
    public Map<String, Posting> read() {
        return Stream.of(StringUtils.tokenizeToStringArray(redis.evalText(READ, namespaceTag, KEY, List.of()), "\f"))
                .map(report -> report.split(" ", 3))
                .collect(Collectors.toMap(
                        parts -> parts[0],
                        parts -> new Posting(Duration.ofMillis(Long.parseLong(parts[1])), parts[2])));
    }

    @Override
    public void post(String region, String text, Duration life) {
        redis.evalText(POST, namespaceTag, KEY, List.of(region, text, life.toMillis()));
    }
}
