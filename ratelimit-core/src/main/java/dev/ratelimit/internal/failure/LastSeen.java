package dev.ratelimit.internal.failure;

import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Reading;
import java.util.Arrays;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What the store last told this node of each caller's rates, for the backstop to start from.
 *
 * <p>It is written on every decision, so it is one array of numbers that makes no garbage. A key has four places to go
 * in. When all are taken, the entry that would be whole again soonest gives way, so a flood of new callers doesn't push
 * out one who has spent much.
 */
final class LastSeen {
    private static final int LOCKS = 64;
    private static final int WAYS = 4;
    private static final int KEY = 0;
    private static final int REMAINING = 1;
    private static final int SEEN_AT = 2;
    private static final int WHOLE_AT = 3;
    private static final int FIELDS = 4;

    record Sighting(long remaining, long seenAtMicros, long wholeAtMicros) {}

    private final long[] table;
    private final int sets;
    private final Object[] locks = Stream.generate(Object::new).limit(LOCKS).toArray();

    LastSeen(int capacity) {
        this.sets = capacity / WAYS;
        this.table = new long[sets * WAYS * FIELDS];
    }

    /** 64 bits of two digests. Never zero, which marks a free place. */
    private static long keyOf(String caller, Bucket bucket) {
        long key = bucket.id().hashCode();
        for (int i = 0; i < caller.length(); i++) {
            key = (key ^ caller.charAt(i)) * 0x9E3779B97F4A7C15L;
        }
        return key | 1;
    }

    private int firstPlaceOf(long key) {
        return (int) (((key >>> 32) * sets) >>> 32) * WAYS * FIELDS;
    }

    void note(String caller, Bucket bucket, Reading reading, long nowMicros) {
        long key = keyOf(caller, bucket);
        int first = firstPlaceOf(key);
        synchronized (lockOf(first)) {
            int place = first;
            for (int at = first; at < first + WAYS * FIELDS && table[place + KEY] != key; at += FIELDS) {
                place = table[at + KEY] == key || table[at + WHOLE_AT] < table[place + WHOLE_AT] ? at : place;
            }
            table[place + KEY] = key;
            table[place + REMAINING] = reading.remaining();
            table[place + SEEN_AT] = nowMicros;
            table[place + WHOLE_AT] = reading.resetAtMicros();
        }
    }

    private Object lockOf(int firstPlace) {
        return locks[firstPlace / (WAYS * FIELDS) % LOCKS];
    }

    /** Gives a sighting once. */
    @Nullable
    Sighting take(String caller, Bucket bucket) {
        long key = keyOf(caller, bucket);
        int first = firstPlaceOf(key);
        synchronized (lockOf(first)) {
            for (int at = first; at < first + WAYS * FIELDS; at += FIELDS) {
                if (table[at + KEY] == key) {
                    Sighting sighting = new Sighting(table[at + REMAINING], table[at + SEEN_AT], table[at + WHOLE_AT]);
                    Arrays.fill(table, at, at + FIELDS, 0);
                    return sighting;
                }
            }
        }
        return null;
    }
}
