package dev.ratelimit.internal.failure;

import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.ResetCallers;
import dev.ratelimit.internal.time.MicroClock;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What the store last told this node of each caller's rates, for the local fallback to start from.
 *
 * <p>It is written on every decision, so it is one array of numbers that makes no garbage. A key may go in any of the
 * four places of its set. When all four are in use, the limit that holds the most gives way, so a flood of new callers
 * costs only the limit that it floods. Of its entries, it loses the one whose use is smallest and ends soonest.
 * So the flood doesn't push out a caller who has spent much.
 *
 * <p>Sixteen sets form a group, which has one lock. Keys are spread evenly, so a group is a fair sample of the table,
 * and counting within it shows which limit holds the most.
 */
final class LastSeen {
    private static final int LOCKS = 64;
    private static final int KEY = 0;
    private static final int LIMIT = 1;
    private static final int REMAINING = 2;
    private static final int SEEN_AT = 3;
    private static final int WHOLE_AT = 4;
    private static final int USED = 5;
    private static final int FIELDS = 6;
    private static final int SET_LENGTH = 4 * FIELDS;
    private static final int GROUP_LENGTH = 16 * SET_LENGTH;
    private static final int NO_PLACE = -1;

    /** {@code seenAtMicros} is on the interval clock, and {@code wholeAtMicros} is the time of day of the refill. */
    record Observation(long remaining, long seenAtMicros, long wholeAtMicros) {}

    private final MicroClock clock;
    private final long[] table;
    private final int sets;
    private final Object[] locks = Stream.generate(Object::new).limit(LOCKS).toArray();

    LastSeen(int capacity, MicroClock clock) {
        this.clock = clock;
        this.table = new long[Math.max(1, capacity * FIELDS / GROUP_LENGTH) * GROUP_LENGTH];
        this.sets = table.length / SET_LENGTH;
    }

    /** 64 bits of two digests. It is never zero, which stands for a free place. */
    private static long keyOf(String caller, long limit) {
        long key = limit;
        for (int i = 0; i < caller.length(); i++) {
            key = (key ^ caller.charAt(i)) * 0x9E3779B97F4A7C15L;
        }
        return key | 1;
    }

    private int setOf(long key) {
        return (int) (((key >>> 32) * sets) >>> 32) * SET_LENGTH;
    }

    private Object lockOf(int set) {
        return locks[set / GROUP_LENGTH % LOCKS];
    }

    void note(String caller, Bucket bucket, Reading reading, long nowMicros) {
        long limit = bucket.id().hashCode();
        long key = keyOf(caller, limit);
        int set = setOf(key);
        synchronized (lockOf(set)) {
            int place = find(set, key);
            place = place == NO_PLACE ? makeRoom(set, limit) : place;
            if (place != NO_PLACE) {
                table[place + KEY] = key;
                table[place + LIMIT] = limit;
                table[place + REMAINING] = reading.remaining();
                table[place + SEEN_AT] = nowMicros;
                table[place + WHOLE_AT] = reading.resetAtMicros();
                table[place + USED] = reading.burst() - reading.remaining();
            }
        }
    }

    private int find(int set, long key) {
        for (int at = set; at < set + SET_LENGTH; at += FIELDS) {
            if (table[at + KEY] == key) {
                return at;
            }
        }
        return NO_PLACE;
    }

    /** Gives no place if the new entry's own limit holds the most and has no entry in this set to give up. */
    private int makeRoom(int set, long limit) {
        long now = clock.nowMicros();
        int least = set;
        boolean hasOtherLimits = false;
        for (int at = set; at < set + SET_LENGTH; at += FIELDS) {
            least = worthOf(at, now) < worthOf(least, now) ? at : least;
            hasOtherLimits |= table[at + LIMIT] != limit;
        }
        if (!hasOtherLimits || worthOf(least, now) == 0) {
            return least;
        }
        long largest = largestLimit(set, limit, now);
        int victim = NO_PLACE;
        for (int at = set; at < set + SET_LENGTH; at += FIELDS) {
            if (table[at + LIMIT] == largest && (victim == NO_PLACE || worthOf(at, now) < worthOf(victim, now))) {
                victim = at;
            }
        }
        return victim;
    }

    /** All callers of a window are refilled at once, so the time alone would not tell them apart. */
    private double worthOf(int at, long now) {
        return (double) Math.max(0, table[at + USED]) * (double) Math.max(0, table[at + WHOLE_AT] - now);
    }

    /** Of the new entry's limit and those in the set, the one that holds the most. A tie goes to the new entry's. */
    private long largestLimit(int set, long limit, long now) {
        long largest = limit;
        int most = 1 + heldInGroup(set, limit, now);
        for (int at = set; at < set + SET_LENGTH; at += FIELDS) {
            long other = table[at + LIMIT];
            int held = other == limit || other == largest ? 0 : heldInGroup(set, other, now);
            if (held > most) {
                most = held;
                largest = other;
            }
        }
        return largest;
    }

    /** An entry whose bucket has been refilled is as good as a free place, so it doesn't count. */
    private int heldInGroup(int set, long limit, long now) {
        int group = set - set % GROUP_LENGTH;
        int held = 0;
        for (int at = group; at < group + GROUP_LENGTH; at += FIELDS) {
            held += table[at + LIMIT] == limit && table[at + WHOLE_AT] > now ? 1 : 0;
        }
        return held;
    }

    /** Removes the entry and returns it, so that the fallback starts from each observation only once. */
    @Nullable
    Observation take(String caller, Bucket bucket) {
        return take(keyOf(caller, bucket.id().hashCode()));
    }

    void drop(ResetCallers reset) {
        // This reads without the locks. It can miss only a limit that is being noted just now, and so after the reset.
        Set<Long> all = new HashSet<>();
        for (int at = 0; at < table.length; at += FIELDS) {
            all.add(table[at + LIMIT]);
        }
        reset.bucketsByDigest()
                .forEach((caller, ids) -> (ids.contains(ResetCallers.ALL_BUCKETS)
                                ? all.stream()
                                : ids.stream().map(id -> (long) id.hashCode()))
                        .forEach(limit -> take(keyOf(caller, limit))));
    }

    private @Nullable Observation take(long key) {
        int set = setOf(key);
        synchronized (lockOf(set)) {
            int at = find(set, key);
            if (at == NO_PLACE) {
                return null;
            }
            Observation seen = new Observation(table[at + REMAINING], table[at + SEEN_AT], table[at + WHOLE_AT]);
            Arrays.fill(table, at, at + FIELDS, 0);
            return seen;
        }
    }
}
