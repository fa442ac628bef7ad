package dev.ratelimit.internal.memory;

import dev.ratelimit.internal.algorithm.CounterSteps;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.RecordAccess;
import dev.ratelimit.internal.store.RecordIndex;
import dev.ratelimit.internal.store.StoredRecord;
import dev.ratelimit.internal.time.MicroClock;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The records and bounded counters of the in-memory store. None is dropped before its time: when it is full, it takes
 * no new one.
 */
public final class MemoryRecords implements RecordIndex {
    private record Key(String id, String caller) {}

    /** Changed in place, under its caller's lock. */
    private static final class Held {
        private byte[] bytes = StoredRecord.NONE;
        private volatile long endsMicros = Long.MAX_VALUE;
    }

    private final MicroClock clock;
    private final long capacity;
    private final Function<String, Object> locks;
    // By their id and then their caller. The configuration bounds the ids.
    private final Map<String, Map<String, Held>> values = new ConcurrentHashMap<>();
    private final NavigableSet<Key> records =
            new ConcurrentSkipListSet<>(Comparator.comparing(Key::id).thenComparing(Key::caller));
    private final AtomicInteger recordCount = new AtomicInteger();
    private volatile long nextSweepMicros = Long.MIN_VALUE;

    /** {@code locks} gives the monitor that guards a caller's values. */
    MemoryRecords(MicroClock clock, int capacity, Function<String, Object> locks) {
        this.clock = clock;
        this.capacity = capacity;
        this.locks = locks;
    }

    /** Whether the access would store one record too many. Call it outside the locks. */
    boolean lacksRoomFor(RecordAccess access) {
        boolean adds = access.action() instanceof RecordAccess.Write write && write.recordStart().length == 0;
        if (adds && recordCount.get() >= capacity && clock.nowMicros() >= nextSweepMicros) {
            long now = clock.nowMicros();
            nextSweepMicros = now + 60 * Limit.SECOND_MICROS;
            values.forEach((id, byCaller) -> byCaller.forEach((caller, held) -> {
                synchronized (locks.apply(caller)) {
                    if (held.endsMicros <= now) {
                        remove(new Key(id, caller));
                    }
                }
            }));
        }
        return adds && recordCount.get() >= capacity;
    }

    private Map<String, Held> byCaller(String id) {
        Map<String, Held> known = values.get(id);
        return known != null ? known : values.computeIfAbsent(id, any -> new ConcurrentHashMap<>());
    }

    private void remove(Key key) {
        byCaller(key.id()).remove(key.caller());
        recordCount.addAndGet(records.remove(key) ? -1 : 0);
    }

    List<Reading> access(String caller, RecordAccess access, long now) {
        String counterId = access.counterId();
        List<Reading> readings = CounterSteps.access(
                access,
                now,
                valueOf(caller, access.id(), now),
                counterId == null ? null : valueOf(caller, counterId, now));
        Key key = new Key(access.id(), caller);
        recordCount.addAndGet(byCaller(access.id()).containsKey(caller) && records.add(key) ? 1 : 0);
        return readings;
    }

    CounterSteps.Value valueOf(String caller, String id, long now) {
        return new CounterSteps.Value() {
            private @Nullable Held held = byCaller(id).get(caller);

            @Override
            public byte[] get() {
                return held == null || held.endsMicros <= now ? StoredRecord.NONE : held.bytes;
            }

            @Override
            public void set(byte[] bytes, long lifeMicros) {
                if (bytes.length == 0) {
                    held = null;
                    remove(new Key(id, caller));
                    return;
                }
                held = held != null ? held : byCaller(id).computeIfAbsent(caller, same -> new Held());
                held.bytes = bytes;
                if (lifeMicros != SAME_LIFE) {
                    held.endsMicros = now + lifeMicros;
                }
            }
        };
    }

    @Override
    public Page page(String id, @Nullable String counterId, String after) {
        SortedMap<String, StoredRecord> byCaller = new TreeMap<>();
        RecordAccess read = new RecordAccess(id, counterId, new RecordAccess.Read());
        for (Key key : records.tailSet(new Key(id, after), false)) {
            if (!key.id().equals(id) || byCaller.size() == PAGE_SIZE) {
                break;
            }
            synchronized (locks.apply(key.caller())) {
                byCaller.put(
                        key.caller(),
                        StoredRecord.in(
                                access(key.caller(), read, clock.nowMicros()).get(0)));
            }
        }
        return Page.of(byCaller);
    }
}
