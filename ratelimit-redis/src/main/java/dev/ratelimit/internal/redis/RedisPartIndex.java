package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.redis.script.RedisKeys;
import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.shared.PartIndexStore;
import dev.ratelimit.internal.store.FoundCaller;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;

/** A sorted set for each list. */
public record RedisPartIndex(RedisBackend redis) implements PartIndexStore {
    // Part of the stored format.
    private static final String NAME = "callers";
    private static final Script ADD = Script.of("parts-add");
    private static final Script READ = Script.of("parts-read");

    @Override
    public void add(List<Entry> entries) {
        Map<String, CompletableFuture<byte[]>> replies = new HashMap<>();
        for (List<Entry> together : entries.stream()
                .collect(Collectors.groupingBy(entry -> redis.partitionOf(entry.list())))
                .values()) {
            List<byte[]> keys = new ArrayList<>();
            List<Object> arguments = new ArrayList<>(List.of(FoundCaller.MAX));
            for (Entry entry : together) {
                keys.add(RedisKeys.of(entry.list(), NAME));
                arguments.addAll(List.of(entry.member(), entry.seconds()));
            }
            String tag = together.get(0).list();
            replies.put(tag, redis.eval(ADD, tag, keys, arguments));
        }
        replies.forEach((tag, reply) -> redis.await(reply, tag));
    }

    @Override
    public List<String> members(String list) {
        return redis.evalText(READ, list, List.of(NAME), List.of()).lines().toList();
    }
}
