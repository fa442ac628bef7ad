package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.shared.Heartbeat;
import dev.ratelimit.internal.shared.OverridesVersion;
import dev.ratelimit.internal.store.OverrideStore;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Overrides in one Redis hash, shared by a namespace's nodes. */
public final class RedisOverrides implements OverrideStore {

    private static final Script READ = Script.of("overrides-read");
    private static final Script WRITE = Script.of("overrides-write");
    private static final List<String> KEY = List.of("overrides");

    private final RedisBackend redis;
    private final String namespaceTag;
    private final OverridesVersion version;

    public RedisOverrides(RedisBackend redis, String namespaceTag, Heartbeat heartbeat) {
        this.version = new OverridesVersion(heartbeat);
        this.redis = redis;
        this.namespaceTag = namespaceTag;
    }

    @Override
    public boolean put(Map<String, String> values, @Nullable Duration lifetime) {
        List<Object> arguments =
                new ArrayList<>(List.of(UUID.randomUUID(), CAPACITY, lifetime == null ? 0 : lifetime.toMillis()));
        values.forEach((name, value) -> arguments.addAll(List.of(name, value)));
        boolean written = redis.evalText(WRITE, namespaceTag, KEY, arguments).equals("ok");
        version.written();
        return written;
    }

    @Override
    public void remove(List<String> names) {
        put(names.stream().collect(Collectors.toMap(name -> name, name -> "")), null);
    }

    @Override
    public @Nullable Map<String, Entry> loadIfChanged() {
        if (!version.takeChange()) {
            return null;
        }
        String lastSeen = version.lastSeen();
        List<String> lines = List.of(
                redis.evalText(READ, namespaceTag, KEY, List.of(lastSeen)).split("\n", -1));
        if (lines.get(0).equals(lastSeen)) {
            return null;
        }
        Map<String, Entry> entries = new HashMap<>();
        for (String line : lines.subList(1, lines.size())) {
            String[] columns = line.split("\t", 3);
            long millisLeft = Long.parseLong(columns[1]);
            entries.put(columns[0], new Entry(columns[2], millisLeft == 0 ? null : Duration.ofMillis(millisLeft)));
        }
        version.seen(lines.get(0));
        return entries;
    }
}
