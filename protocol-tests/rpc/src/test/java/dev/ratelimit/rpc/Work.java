package dev.ratelimit.rpc;

import dev.ratelimit.testing.Waits;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/** Work that runs until the test lets it end. */
final class Work {
    private final Map<String, CompletableFuture<String>> running = new ConcurrentHashMap<>();

    CompletableFuture<String> begin(String id) {
        return running.computeIfAbsent(id, key -> new CompletableFuture<String>().orTimeout(1, TimeUnit.MINUTES));
    }

    /** Text that starts with "hold" blocks until it is finished. */
    String run(String text) {
        return text.startsWith("hold") ? begin(text).join() : text;
    }

    void awaitBegun(String id) {
        Waits.until("the work has begun", () -> running.containsKey(id));
    }

    void finish(String id) {
        begin(id).complete(id);
    }
}
