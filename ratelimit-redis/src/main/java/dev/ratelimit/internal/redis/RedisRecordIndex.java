package dev.ratelimit.internal.redis;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.redis.script.RecordBatch;
import dev.ratelimit.internal.redis.script.RedisKeys;
import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.store.RecordIndex;
import dev.ratelimit.internal.store.StoreUnavailableException;
import dev.ratelimit.internal.store.StoredRecord;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.StringUtils;

/** Lists records in two sorted sets under the tag of their id, since no scan reaches all the shards behind a proxy. */
public record RedisRecordIndex(RedisBackend redis) implements RecordIndex {
    // Part of the stored format.
    private static final List<String> SETS = List.of("customers", "customers-until");
    private static final Script ADD = Script.of("index-add");
    private static final Script REMOVE = Script.of("index-remove");
    private static final Script LIST = Script.of("index-read");
    private static final Script READ = Script.of("records-read");

    @Override
    public Page page(String id, @Nullable String counterId, String after) {
        String listed = redis.evalText(LIST, id, SETS, List.of(after, PAGE_SIZE));
        List<String> ids = counterId == null ? List.of(id) : List.of(id, counterId);
        Map<List<String>, CompletableFuture<byte[]>> replies = new LinkedHashMap<>();
        for (List<String> together : Stream.of(StringUtils.tokenizeToStringArray(listed, " "))
                .collect(Collectors.groupingBy(redis::partitionOf))
                .values()) {
            List<byte[]> keys = together.stream()
                    .flatMap(caller -> ids.stream().map(name -> RedisKeys.of(caller, name)))
                    .toList();
            replies.put(together, redis.eval(READ, together.get(0), keys, List.of()));
        }
        SortedMap<String, StoredRecord> byCaller = new TreeMap<>();
        replies.forEach((callers, reply) -> {
            ByteBuffer in = ByteBuffer.wrap(redis.await(reply, callers.get(0)));
            long nowMicros = in.getLong();
            for (String caller : callers) {
                byte[] record = RecordBatch.readValue(in);
                byCaller.put(
                        caller,
                        new StoredRecord(
                                nowMicros,
                                0,
                                counterId == null ? StoredRecord.NONE : RecordBatch.readValue(in),
                                record));
            }
        });
        return Page.of(byCaller);
    }

    /** A request may wait for this, so it has a request's timeout. */
    @Override
    public CompletableFuture<?> add(String id, String caller, long untilMicros) {
        CompletableFuture<String> reply = redis.evalAsync(ADD, id, SETS, List.of(caller, untilMicros));
        redis.settings().server().timeouts().limit(reply);
        return unavailableOnFailure(reply);
    }

    @Override
    public CompletableFuture<?> remove(String id, Collection<String> callers) {
        return callers.isEmpty()
                ? completedFuture(true)
                : unavailableOnFailure(redis.evalAsync(REMOVE, id, SETS, List.copyOf(callers))
                        .orTimeout(redis.settings().backgroundTimeout().toMillis(), TimeUnit.MILLISECONDS));
    }

    private static CompletableFuture<?> unavailableOnFailure(CompletableFuture<String> reply) {
        return reply.exceptionally(failure -> {
            throw new StoreUnavailableException("Redis is unavailable", failure);
        });
    }
}
