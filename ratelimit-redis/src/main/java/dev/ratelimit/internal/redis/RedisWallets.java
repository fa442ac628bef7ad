package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.redis.script.RedisKeys;
import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.store.Wallets;
import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.util.StringUtils;

/** Reads wallets by way of each rule's list of customers, since no scan reaches all the shards behind a proxy. */
public record RedisWallets(RedisBackend redis) implements Wallets {

    private static final Script LIST = Script.of("wallet-list wallet-list-add");
    private static final Script CUSTOMERS = Script.of("wallet-list-read");
    private static final Script READ = Script.of("wallet-read");

    @Override
    public Page page(String walletId, String after) {
        String reply = redis.evalText(CUSTOMERS, walletId, RedisKeys.CUSTOMER_LISTS, List.of(after, PAGE_CUSTOMERS));
        List<String> callers = List.of(StringUtils.tokenizeToStringArray(reply, " "));
        return read(walletId, callers, callers.size() < PAGE_CUSTOMERS ? null : callers.get(callers.size() - 1));
    }

    @Override
    public Page one(String walletId, String caller) {
        return read(walletId, List.of(caller), null);
    }

    private Page read(String walletId, List<String> callers, @Nullable String last) {
        Map<List<String>, CompletableFuture<byte[]>> replies = new LinkedHashMap<>();
        for (List<String> together : callers.stream()
                .collect(Collectors.groupingBy(redis::partitionOf))
                .values()) {
            List<byte[]> keys = together.stream()
                    .map(caller -> RedisKeys.of(caller, walletId))
                    .toList();
            replies.put(together, redis.eval(READ, together.get(0), keys, List.of()));
        }
        Map<String, byte[]> byCaller = new TreeMap<>();
        // The earliest of the shards' times, so that nothing is called final too soon.
        long nowMicros = Long.MAX_VALUE;
        for (Map.Entry<List<String>, CompletableFuture<byte[]>> reply : replies.entrySet()) {
            ByteBuffer in =
                    ByteBuffer.wrap(redis.await(reply.getValue(), reply.getKey().get(0)));
            nowMicros = Math.min(nowMicros, in.getLong());
            for (String caller : reply.getKey()) {
                byte[] stored = new byte[in.getInt()];
                in.get(stored);
                if (stored.length > 0) {
                    byCaller.put(caller, stored);
                }
            }
        }
        return new Page(nowMicros, byCaller, last);
    }

    @Override
    public CompletableFuture<?> list(String walletId, String caller, long untilMicros) {
        return redis.evalAsync(LIST, walletId, RedisKeys.CUSTOMER_LISTS, List.of(caller, untilMicros))
                .orTimeout(redis.settings().backgroundTimeout().toMillis(), TimeUnit.MILLISECONDS);
    }
}
