package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.ChangeStore;
import dev.ratelimit.internal.store.OverrideStore;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.springframework.beans.factory.annotation.Value;

/** A namespace's changes, as one hash and one sorted set, and its overrides in format 1. */
public record RedisChanges(RedisBackend redis, String namespaceTag) implements ChangeStore, OverrideStore {

    private static final Script READ = Script.of("changes-read");
    private static final Script WRITE = Script.of("changes-write");
    private static final Script READ_OVERRIDES = Script.of("overrides-read");
    private static final Script WRITE_OVERRIDES = Script.of("overrides-write");
    private static final List<String> KEYS = List.of("changes", "changes-log");
    private static final List<String> OVERRIDES = List.of("overrides");

    @Override
    public Reply read(List<String> names, Range range) {
        List<Object> arguments = new ArrayList<>(List.of(range.from(), range.until(), range.limit()));
        arguments.addAll(names);
        List<String> reply =
                List.of(redis.evalText(READ, namespaceTag, KEYS, arguments).split("\n", -1));
        Map<String, String> values = new HashMap<>();
        for (int i = 0; i < names.size(); i++) {
            if (!reply.get(i + 1).isEmpty()) {
                values.put(names.get(i), reply.get(i + 1));
            }
        }
        return new Reply(Long.parseLong(reply.get(0)), values, reply.subList(names.size() + 1, reply.size()));
    }

    @Override
    public boolean write(Write write) {
        List<Object> arguments = new ArrayList<>(List.of(
                write.expectedHead(),
                write.head(),
                write.keepMicros() == 0 ? 0 : write.keepMicros() / Limit.SECOND_MICROS + 1,
                write.values().size(),
                write.lines().size(),
                write.removedNames().size()));
        write.values().forEach((name, value) -> arguments.addAll(List.of(name, value)));
        arguments.addAll(write.lines());
        arguments.addAll(write.removedNames());
        arguments.addAll(write.removedLines());
        return redis.evalText(WRITE, namespaceTag, KEYS, arguments).equals("ok");
    }

    @Override
    public Contents readOverrides() {
        String[] lines = redis.evalText(READ_OVERRIDES, namespaceTag, OVERRIDES, List.of())
                .split("\n", -1);
        String version = "";
        Map<String, Value> byName = new HashMap<>();
        for (int i = 0; i + 1 < lines.length; i += 2) {
            String[] words = lines[i + 1].split(" ", 2);
            if (lines[i].equals(HEAD)) {
                version = lines[i + 1];
            } else if (words.length == 2 && words[0].matches("\\d{1,15}")) {
                byName.put(lines[i], new Value(words[1], Long.parseLong(words[0])));
            }
        }
        return new Contents(version, byName);
    }

    @Override
    public void writeOverrides(Map<String, Value> values, List<String> removed) {
        List<Object> arguments = new ArrayList<>(List.of(UUID.randomUUID()));
        values.forEach((name, value) -> arguments.addAll(List.of(name, value.endsAtMillis() + " " + value.text())));
        removed.forEach(name -> arguments.addAll(List.of(name, "")));
        redis.evalText(WRITE_OVERRIDES, namespaceTag, OVERRIDES, arguments);
    }
}
