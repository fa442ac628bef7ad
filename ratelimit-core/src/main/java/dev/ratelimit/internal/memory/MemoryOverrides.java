package dev.ratelimit.internal.memory;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.store.OverrideStore;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Overrides for one node, gone when it stops. */
public final class MemoryOverrides implements OverrideStore {

    private record Stored(String value, long endsAtMicros) {}

    private final MicroClock clock;

    @GuardedBy("this")
    private final Map<String, Stored> stored = new HashMap<>();

    @GuardedBy("this")
    private boolean changed;

    public MemoryOverrides(MicroClock clock) {
        this.clock = clock;
    }

    @Override
    public synchronized boolean put(Map<String, String> values, @Nullable Duration lifetime) {
        long now = clock.nowMicros();
        stored.values().removeIf(entry -> entry.endsAtMicros() <= now);
        Stream<String> names = Stream.concat(stored.keySet().stream(), values.keySet().stream());
        if (names.distinct().filter(OverrideStore::isForCaller).count() > CAPACITY) {
            return false;
        }
        long endsAt = lifetime == null ? Long.MAX_VALUE : now + MicroClock.micros(lifetime);
        values.forEach((name, value) -> stored.put(name, new Stored(value, endsAt)));
        changed = true;
        return true;
    }

    @Override
    public boolean isShared() {
        return false;
    }

    @Override
    public synchronized void remove(List<String> names) {
        names.forEach(stored::remove);
        changed = true;
    }

    @Override
    public synchronized @Nullable Map<String, Entry> loadIfChanged() {
        if (!changed) {
            return null;
        }
        changed = false;
        long now = clock.nowMicros();
        Map<String, Entry> entries = new HashMap<>();
        stored.forEach((name, entry) -> {
            boolean stands = entry.endsAtMicros() == Long.MAX_VALUE;
            Duration left = stands ? null : Duration.of(entry.endsAtMicros() - now, ChronoUnit.MICROS);
            entries.put(name, new Entry(entry.value(), left));
        });
        return entries;
    }
}
