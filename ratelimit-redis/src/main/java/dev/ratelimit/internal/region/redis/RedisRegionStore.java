package dev.ratelimit.internal.region.redis;

import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.region.RegionStore;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A loan book lies beside its caller's counts, so that the limiting script reads both in one call. */
public record RedisRegionStore(RedisBackend redis, String namespaceTag) implements RegionStore {
    private static final Script READ = Script.of("loan-book-read");
    private static final Script WRITE = Script.of("loan-book-write");
    private static final Script NOMINATE = Script.of("region-nominate");
    private static final Script TURN = Script.of("region-turn");
    private static final Script SUMMARY = Script.of("region-summary");

    @Override
    public CompletableFuture<Page> read(String caller, String id) {
        return redis.evalAsync(READ, caller, List.of(id), List.of()).thenApply(reply -> {
            String[] columns = reply.split("\t", 4);
            return new Page(
                    Long.parseLong(columns[0]), Long.parseLong(columns[1]), Long.parseLong(columns[2]), columns[3]);
        });
    }

    @Override
    public CompletableFuture<Long> write(
            String caller, String id, long version, Terms terms, String body, long lifeMicros) {
        List<?> arguments = List.of(
                version,
                terms.own().count(),
                terms.own().burst(),
                terms.lent().count(),
                terms.lent().burst(),
                terms.loansEndMicros(),
                body,
                lifeMicros / 1000 + 1);
        return redis.evalAsync(WRITE, caller, List.of(id), arguments).thenApply(Long::valueOf);
    }

    @Override
    public void nominate(Collection<String> globals, Duration life, int capacity) {
        List<Object> arguments = new ArrayList<>(List.of(life.toMillis(), capacity));
        arguments.addAll(globals);
        redis.evalText(NOMINATE, namespaceTag, List.of("nominations"), arguments);
    }

    @Override
    public @Nullable List<String> takeTurn(Duration interval) {
        String reply = redis.evalText(TURN, namespaceTag, List.of("turn", "nominations"), List.of(interval.toMillis()));
        return reply.isEmpty() ? null : reply.lines().skip(1).toList();
    }

    @Override
    public void putSummary(String summary, Duration life) {
        redis.evalText(SUMMARY, namespaceTag, List.of("summary"), List.of(summary, life.toMillis()));
    }

    @Override
    public String summary() {
        return redis.evalText(SUMMARY, namespaceTag, List.of("summary"), List.of());
    }
}
