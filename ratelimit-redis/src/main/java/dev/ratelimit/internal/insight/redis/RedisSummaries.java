package dev.ratelimit.internal.insight.redis;

import dev.ratelimit.internal.insight.SummaryStore;
import dev.ratelimit.internal.redis.script.RedisKeys;
import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A hash for each rule and slot, with a field for each node. */
public record RedisSummaries(RedisBackend redis) implements SummaryStore {

    private static final Script WRITE = Script.of("summaries-write");
    private static final Script READ = Script.of("summaries-read");
    private static final Script STORED = Script.of("summaries-stored");
    private static final Script REPLACE = Script.of("summaries-replace");

    @Override
    public void put(String node, List<Item> items) {
        Map<String, CompletableFuture<byte[]>> replies = new HashMap<>();
        for (List<Item> together : items.stream()
                .collect(Collectors.groupingBy(
                        item -> redis.partitionOf(item.slot().ruleTag())))
                .values()) {
            List<Object> arguments = new ArrayList<>(List.of(node));
            together.forEach(
                    item -> arguments.addAll(List.of(item.summary(), item.life().toSeconds())));
            String tag = together.get(0).slot().ruleTag();
            replies.put(
                    tag,
                    redis.eval(
                            WRITE,
                            tag,
                            together.stream().map(item -> keyOf(item.slot())).toList(),
                            arguments));
        }
        replies.forEach((tag, reply) -> redis.await(reply, tag));
    }

    private static byte[] keyOf(Slot slot) {
        return RedisKeys.of(slot.ruleTag(), slot.name());
    }

    @Override
    public List<byte[]> read(Slot slot) {
        ByteBuffer in = ByteBuffer.wrap(
                redis.await(redis.eval(READ, slot.ruleTag(), List.of(keyOf(slot)), List.of()), slot.ruleTag()));
        List<byte[]> summaries = new ArrayList<>();
        while (in.hasRemaining()) {
            byte[] summary = new byte[in.getInt()];
            in.get(summary);
            summaries.add(summary);
        }
        return summaries;
    }

    @Override
    public List<Slot> stored(List<Slot> slots) {
        String digits = redis.evalText(
                STORED, slots.get(0).ruleTag(), slots.stream().map(Slot::name).toList(), List.of());
        return IntStream.range(0, slots.size())
                .filter(i -> digits.charAt(i) == '1')
                .mapToObj(slots::get)
                .toList();
    }

    @Override
    public void replace(Slot slot, byte[] read, byte[] changed) {
        redis.evalText(REPLACE, slot.ruleTag(), List.of(slot.name()), List.of(read, changed));
    }
}
