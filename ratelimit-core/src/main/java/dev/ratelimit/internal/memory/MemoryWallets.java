package dev.ratelimit.internal.memory;

import dev.ratelimit.internal.store.Wallets;
import dev.ratelimit.internal.time.MicroClock;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Reads the wallets of the in-memory store. */
public record MemoryWallets(MemoryBackend memory, MicroClock clock) implements Wallets {

    @Override
    public Page page(String walletId, String after) {
        List<String> callers = memory.customers(walletId, after, PAGE_CUSTOMERS);
        return read(walletId, callers, callers.size() < PAGE_CUSTOMERS ? null : callers.get(callers.size() - 1));
    }

    @Override
    public Page one(String walletId, String caller) {
        return read(walletId, List.of(caller), null);
    }

    private Page read(String walletId, List<String> callers, @Nullable String last) {
        long nowMicros = clock.nowMicros();
        Map<String, byte[]> byCaller = new LinkedHashMap<>();
        callers.forEach(caller -> byCaller.computeIfAbsent(caller, same -> memory.wallet(walletId, caller)));
        return new Page(nowMicros, byCaller, last);
    }
}
