package dev.ratelimit.internal.memory;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Limit;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiPredicate;
import java.util.stream.Stream;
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

    /** All callers' buckets of one limit. */
    private static final class Group {
        private final String bucketId;
        // By a caller's source and then their text. With the caller as the key, each call would load one more object.
        private final Map<String, Map<String, Entry>> bySource = new ConcurrentHashMap<>();
        // These two are guarded by the table's lock.
        private final List<Entry> entries = new ArrayList<>();
        private long weight;

        Group(String bucketId) {
            this.bucketId = bucketId;
        }

        Map<String, Entry> byText(Caller caller) {
            Map<String, Entry> known = bySource.get(caller.source());
            return known != null ? known : bySource.computeIfAbsent(caller.source(), any -> new ConcurrentHashMap<>());
        }
    }

    /** Changed in place, under its caller's lock. */
    static final class Entry {
        private final Caller caller;
        private final Group group;
        private final int weight;
        private final long keptUntilMicros;
        private Usage usage;
        // An eviction reads these two without that lock. A stale value only changes which bucket goes.
        private long wholeAtMicros;
        private long uses;
        // Its places in the table's list and in its group's, which are sampled. Guarded by the table's lock.
        private int index;
        private int indexInGroup;

        private Entry(Caller caller, Group group, Usage usage, long now, long untilWholeMicros) {
            long neededMicros = untilWholeMicros + MARGIN_MICROS;
            this.caller = caller;
            this.group = group;
            this.usage = usage;
            this.weight = weightOf(usage);
            this.wholeAtMicros = now + untilWholeMicros;
            this.keptUntilMicros = now + neededMicros + neededMicros / SPARE_LIFE_PARTS;
        }

        Usage usage() {
            return usage;
        }
    }

    private final int capacity;
    private final Runnable onLoss;

    // Writes to a group's entries take the table's lock. A group is removed with its last entry.
    private final Map<String, Group> groups = new ConcurrentHashMap<>();

    @GuardedBy("this")
    private final List<Entry> entries = new ArrayList<>();

    @GuardedBy("this")
    private final SplittableRandom random = new SplittableRandom(0);

    @GuardedBy("this")
    private long weight;

    // How many entries in a row have been sampled that had not run out.
    @GuardedBy("this")
    private long liveSamples;

    /** {@code onLoss} is told of each bucket that is dropped for lack of room before it has run out. */
    UsageTable(int capacity, Runnable onLoss) {
        this.capacity = capacity;
        this.onLoss = onLoss;
    }

    private static int weightOf(Usage usage) {
        return 1 + usage.size() / ENTRIES_PER_WEIGHT;
    }

    synchronized int size() {
        return entries.size();
    }

    /** Goes through all callers of the limit, so it is only for an operator's request. */
    @Nullable
    Caller search(String digest, String bucketId) {
        Group group = groups.get(bucketId);
        return group == null
                ? null
                : group.bySource.values().stream()
                        .flatMap(byText -> byText.values().stream())
                        .map(entry -> entry.caller)
                        .filter(caller -> caller.digest().equals(digest))
                        .findAny()
                        .orElse(null);
    }

    /** Goes through all callers, so it is only for an operator's request. */
    Stream<Caller> callersWith(Caller.Value part) {
        return allEntries()
                .map(entry -> entry.caller)
                .filter(caller -> caller.hasSeveralParts() && caller.parts().contains(part));
    }

    /** Goes through all callers, so it is only for an operator's request. */
    void removeIf(BiPredicate<Caller, String> isGone) {
        // The test may work out digests, which takes too long to hold the lock.
        List<Entry> gone = allEntries()
                .filter(entry -> isGone.test(entry.caller, entry.group.bucketId))
                .toList();
        synchronized (this) {
            for (Entry seen : gone) {
                Entry present = find(seen.caller, seen.group.bucketId);
                if (present != null) {
                    remove(present);
                }
            }
        }
    }

    /** It takes no lock. */
    private Stream<Entry> allEntries() {
        return groups.values().stream()
                .flatMap(group -> group.bySource.values().stream())
                .flatMap(byText -> byText.values().stream());
    }

    /** Call this and {@link #save} under the caller's lock. */
    @Nullable
    Entry find(Caller caller, String bucketId) {
        Group group = groups.get(bucketId);
        Entry entry = group == null ? null : group.byText(caller).get(caller.text());
        if (entry != null) {
            entry.uses++;
        }
        return entry;
    }

    void save(Caller caller, String bucketId, @Nullable Entry found, Usage usage, long now) {
        long untilWholeMicros = usage.untilWhole();
        if (found != null
                && found.weight == weightOf(usage)
                && found.keptUntilMicros - now > untilWholeMicros + MARGIN_MICROS) {
            if (!found.usage.takeOver(usage)) {
                found.usage = usage;
            }
            found.wholeAtMicros = now + untilWholeMicros;
            return;
        }
        Caller kept = found != null ? found.caller : caller.bounded();
        for (int lost = put(kept, bucketId, usage, now, untilWholeMicros); lost > 0; lost--) {
            onLoss.run();
        }
    }

    /** Gives the number of buckets that were lost to make room. */
    private synchronized int put(Caller caller, String bucketId, Usage usage, long now, long untilWholeMicros) {
        Entry entry = new Entry(caller, groups.computeIfAbsent(bucketId, Group::new), usage, now, untilWholeMicros);
        entry.index = entries.size();
        entries.add(entry);
        entry.indexInGroup = entry.group.entries.size();
        entry.group.entries.add(entry);
        entry.group.weight += entry.weight;
        weight += entry.weight;
        Entry replaced = entry.group.byText(caller).put(caller.text(), entry);
        if (replaced != null) {
            entry.uses = replaced.uses;
            remove(replaced);
        }
        for (int i = 0; i < SWEPT_PER_INSERT && weight <= capacity; i++) {
            Entry any = anyEntry();
            if (any.keptUntilMicros < now) {
                remove(any);
            }
        }
        int lost = 0;
        while (weight > capacity) {
            Entry victim = victimBeside(entry, now);
            lost += victim.wholeAtMicros > now ? 1 : 0;
            remove(victim);
        }
        return lost;
    }

    /** A bucket that has run out goes first. Otherwise the largest limit among a sample gives one up. */
    @GuardedBy("this")
    private Entry victimBeside(Entry newcomer, long now) {
        Group largest = newcomer.group;
        for (int i = 0; i < COMPARED_PER_EVICTION; i++) {
            Entry other = anyEntry();
            if (!other.equals(newcomer)) {
                liveSamples = other.wholeAtMicros <= now ? 0 : liveSamples + 1;
                // Only an entry that has run out could go before this one, and none has been seen for a while.
                boolean isLeastUsed = other.uses == 0 && other.group.weight * 2 >= weight;
                if (liveSamples == 0 || (isLeastUsed && liveSamples >= COMPARED_PER_EVICTION)) {
                    return other;
                }
                largest = other.group.weight >= largest.weight ? other.group : largest;
            }
        }
        return leastUsedOf(largest, newcomer);
    }

    /**
     * The limit gets a sample of its own. The table's sample may hold only one of its buckets, and that may be an
     * offender's. The newcomer goes last, or a table full of regular callers would leave every new one unlimited.
     */
    @GuardedBy("this")
    private Entry leastUsedOf(Group group, Entry newcomer) {
        Entry least = null;
        for (int i = 0; i < COMPARED_PER_EVICTION && (least == null || least.uses > 0); i++) {
            Entry other = group.entries.get(random.nextInt(group.entries.size()));
            if (!other.equals(newcomer) && (least == null || other.uses < least.uses)) {
                least = other;
            }
        }
        return least == null ? newcomer : least;
    }

    @GuardedBy("this")
    private Entry anyEntry() {
        return entries.get(random.nextInt(entries.size()));
    }

    @GuardedBy("this")
    private void remove(Entry entry) {
        fillWithLast(entries, entry.index).index = entry.index;
        fillWithLast(entry.group.entries, entry.indexInGroup).indexInGroup = entry.indexInGroup;
        entry.group.byText(entry.caller).remove(entry.caller.text(), entry);
        weight -= entry.weight;
        entry.group.weight -= entry.weight;
        if (entry.group.weight == 0) {
            groups.remove(entry.group.bucketId);
        }
    }

    /** Removes an element without shifting the others, and gives the one that took its place. */
    private static Entry fillWithLast(List<Entry> list, int index) {
        Entry last = list.get(list.size() - 1);
        list.set(index, last);
        list.remove(list.size() - 1);
        return last;
    }
}
