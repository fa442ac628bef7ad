package dev.ratelimit.internal.memory;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.rule.Limit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Callers' buckets, up to a capacity. When it is full, the limit that holds the most loses its least used bucket. So a
 * flood of made-up keys costs only the limit that it floods, and an offender who keeps calling stays. As in Redis, a
 * small random sample is compared.
 */
final class UsageTable {
    private static final int ENTRIES_PER_WEIGHT = 8;
    private static final int COMPARED_PER_EVICTION = 16;
    private static final int SWEPT_PER_INSERT = 2;
    // A bucket outlives its use by so much, which covers a clock that steps back and a decision that is under way.
    private static final long MARGIN_MICROS = 60 * Limit.SECOND_MICROS;
    // Extending a bucket's life takes the table's lock. So the life is made a quarter longer than needed, and most
    // saves take no lock.
    private static final int SPARE_LIFE_PARTS = 4;

    private record Key(String caller, String bucketId) {}

    /** What all callers of one limit hold together. */
    private static final class Total {
        private long weight;
    }

    /** Changed in place, under its caller's lock. */
    static final class Entry {
        private final Key key;
        private final Total total;
        private final int weight;
        private final long keptUntilMicros;
        private Usage usage;
        // An eviction reads these two without that lock. A stale value only changes which bucket goes.
        private long wholeAtMicros;
        private long uses;
        // Its place in the list. Guarded by the table's lock.
        private int index;

        private Entry(Key key, Total total, Usage usage, long now, long untilWholeMicros) {
            long neededMicros = untilWholeMicros + MARGIN_MICROS;
            this.key = key;
            this.total = total;
            this.usage = usage;
            this.weight = weightOf(usage);
            this.wholeAtMicros = now + untilWholeMicros;
            this.keptUntilMicros = now + neededMicros + neededMicros / SPARE_LIFE_PARTS;
        }

        Usage usage() {
            return usage;
        }

        private boolean goesBefore(Entry other) {
            return total.weight == other.total.weight ? uses <= other.uses : total.weight > other.total.weight;
        }
    }

    private final int capacity;
    private final Runnable onLoss;
    private final Map<Key, Entry> byKey = new ConcurrentHashMap<>();
    // Writes to the map also take this lock. A total is removed with its last entry.
    @GuardedBy("this")
    private final List<Entry> entries = new ArrayList<>();

    @GuardedBy("this")
    private final Map<String, Total> totalsByBucketId = new HashMap<>();

    @GuardedBy("this")
    private final SplittableRandom random = new SplittableRandom(0);

    @GuardedBy("this")
    private long weight;

    /** {@code onLoss} is told of each bucket that is dropped for lack of room before it has run out. */
    UsageTable(int capacity, Runnable onLoss) {
        this.capacity = capacity;
        this.onLoss = onLoss;
    }

    private static int weightOf(Usage usage) {
        return 1 + usage.size() / ENTRIES_PER_WEIGHT;
    }

    int size() {
        return byKey.size();
    }

    /** Call this and {@link #save} under the caller's lock. */
    @Nullable
    Entry find(String caller, String bucketId) {
        Entry entry = byKey.get(new Key(caller, bucketId));
        if (entry != null) {
            entry.uses++;
        }
        return entry;
    }

    void save(String caller, String bucketId, @Nullable Entry found, Usage usage, long now) {
        long untilWholeMicros = usage.untilWhole();
        if (found != null
                && found.weight == weightOf(usage)
                && found.keptUntilMicros - now > untilWholeMicros + MARGIN_MICROS) {
            found.usage = usage;
            found.wholeAtMicros = now + untilWholeMicros;
            return;
        }
        for (int lost = put(new Key(caller, bucketId), usage, now, untilWholeMicros); lost > 0; lost--) {
            onLoss.run();
        }
    }

    /** Gives the number of buckets that were lost to make room. */
    private synchronized int put(Key key, Usage usage, long now, long untilWholeMicros) {
        Entry entry = new Entry(
                key, totalsByBucketId.computeIfAbsent(key.bucketId(), id -> new Total()), usage, now, untilWholeMicros);
        entry.index = entries.size();
        entries.add(entry);
        entry.total.weight += entry.weight;
        weight += entry.weight;
        Entry replaced = byKey.put(key, entry);
        if (replaced != null) {
            entry.uses = replaced.uses;
            remove(replaced);
        }
        for (int i = 0; i < SWEPT_PER_INSERT; i++) {
            Entry any = anyEntry();
            if (any.keptUntilMicros < now) {
                remove(any);
            }
        }
        int lost = 0;
        while (weight > capacity) {
            Entry victim = victimBeside(entry.index < 0 ? anyEntry() : entry, now);
            lost += victim.wholeAtMicros > now ? 1 : 0;
            remove(victim);
        }
        return lost;
    }

    /** The newcomer is compared too, so it never takes the room of a limit that holds less than its own. */
    @GuardedBy("this")
    private Entry victimBeside(Entry newcomer, long now) {
        Entry victim = newcomer;
        for (int i = 0; i < COMPARED_PER_EVICTION; i++) {
            Entry other = anyEntry();
            if (other.wholeAtMicros <= now) {
                return other;
            }
            victim = other.goesBefore(victim) ? other : victim;
        }
        return victim;
    }

    @GuardedBy("this")
    private Entry anyEntry() {
        return entries.get(random.nextInt(entries.size()));
    }

    @GuardedBy("this")
    private void remove(Entry entry) {
        Entry last = entries.get(entries.size() - 1);
        last.index = entry.index;
        entries.set(entry.index, last);
        entries.remove(entries.size() - 1);
        entry.index = -1;
        byKey.remove(entry.key, entry);
        weight -= entry.weight;
        entry.total.weight -= entry.weight;
        if (entry.total.weight == 0) {
            totalsByBucketId.remove(entry.key.bucketId());
        }
    }
}
