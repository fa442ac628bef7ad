package dev.ratelimit.internal.rulebook;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.time.MicroClock;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A value for each of many callers, by their digest, until its end. One thread changes it, and any may read it.
 *
 * <p>A digest costs more than a whole decision in memory, and nearly all callers are in no table. So each item comes with a
 * <em>hint</em>, which is 28 bits of the hash that Java keeps with the caller's text. The hints fill a Bloom filter, and a
 * call works its digest out only if it passes that. An item that was given by its digest alone has no hint.
 */
public final class CallerTable<V> {

    public static final int NO_HINT = -1;
    /** The end of what stands until it is removed. */
    public static final long NEVER = Long.MAX_VALUE;

    // A hint picks one word, so that a look-up reads memory once, and five bits in it.
    private static final int MAX_WORDS = 1 << 16;
    // A sweep reads the whole table, so a large one is swept seldom.
    private static final int SWEEP_PAUSE_MICROS_PER_ITEM = 25;

    /**
     * One caller's value.
     *
     * @param endsAtMicros on the interval clock
     * @param generation see {@link #beginGeneration}
     */
    public record Item<V>(V value, int hint, long endsAtMicros, int generation) {}

    /** Equal values are kept once. */
    private static final class Shared<V> {
        private final V value;
        private int items;
        private int withoutHint;

        Shared(V value) {
            this.value = value;
        }
    }

    private final MicroClock clock;
    private final Map<String, Item<V>> items = new ConcurrentHashMap<>();
    private final Map<V, Shared<V>> values = new ConcurrentHashMap<>();
    private volatile long[] filter = new long[1];
    private volatile int size;
    private volatile int withoutHint;
    private int hintsInFilter;
    private int generation;
    private long nextEndMicros = NEVER;
    private long nextSweepMicros = Long.MIN_VALUE;
    private boolean valuesChanged;

    public CallerTable(MicroClock intervalClock) {
        this.clock = intervalClock;
    }

    /** Part of the stored format. */
    public static int hintOf(Caller caller) {
        return caller.isOnlyDigest() ? NO_HINT : hintOf(caller.text().hashCode());
    }

    static int hintOf(long hash) {
        return (int) (((hash ^ (hash >>> 32)) * 0x9E3779B97F4A7C15L) >>> 36);
    }

    private static long bitsOf(int hint) {
        long mixed = hint * 0x9E3779B97F4A7C15L;
        // A shift takes only the last six bits of its distance.
        return (1L << (mixed >>> 58))
                | (1L << (mixed >>> 52))
                | (1L << (mixed >>> 46))
                | (1L << (mixed >>> 40))
                | (1L << (mixed >>> 34));
    }

    private static int wordOf(int hint, long[] words) {
        return (hint >>> 12) & (words.length - 1);
    }

    /** False if no item has this hint. */
    boolean mayHave(int hint) {
        long[] words = filter;
        long bits = bitsOf(hint);
        return (words[wordOf(hint, words)] & bits) == bits;
    }

    @Nullable
    Item<V> find(Caller caller) {
        return size > 0 && (withoutHint > 0 || mayHave(hintOf(caller.text().hashCode())) || caller.isOnlyDigest())
                ? get(caller.digest())
                : null;
    }

    public @Nullable Item<V> get(String digest) {
        Item<V> item = items.get(digest);
        return item == null || (item.endsAtMicros() != NEVER && item.endsAtMicros() <= clock.nowMicros()) ? null : item;
    }

    /** It may count items that have just ended. */
    public int size() {
        return size;
    }

    /** The first digests that sort after the given one, in order. */
    public List<String> digestsAfter(String after, int limit) {
        NavigableSet<String> first = new TreeSet<>();
        for (String digest : items.keySet()) {
            boolean fits = first.size() < limit || (limit > 0 && digest.compareTo(first.last()) < 0);
            if (fits && digest.compareTo(after) > 0 && get(digest) != null) {
                first.add(digest);
                if (first.size() > limit) {
                    first.pollLast();
                }
            }
        }
        return List.copyOf(first);
    }

    /** Each once. */
    public Set<V> values() {
        return values.keySet();
    }

    boolean hasItemWithoutHint(V value) {
        Shared<V> shared = values.get(value);
        return shared != null && shared.withoutHint > 0;
    }

    /** Whether {@link #values} or {@link #hasItemWithoutHint} would answer otherwise than when this was last asked. */
    public boolean takeValuesChanged() {
        boolean changed = valuesChanged;
        valuesChanged = false;
        return changed;
    }

    public void put(String digest, V value, int hint, long endsAtMicros) {
        Item<V> item = new Item<>(values.computeIfAbsent(value, Shared::new).value, hint, endsAtMicros, generation);
        count(item, 1);
        count(items.put(digest, item), -1);
        nextEndMicros = Math.min(nextEndMicros, endsAtMicros);
        if (hint != NO_HINT) {
            long[] words = filter;
            words[wordOf(hint, words)] |= bitsOf(hint);
            filter = words;
            // The filter can't forget, so it is made anew when it is crowded or when half of it is stale.
            if (++hintsInFilter > 2 * size + 1 || (hintsInFilter > words.length && words.length < MAX_WORDS)) {
                rebuildFilter();
            }
        }
    }

    public void remove(String digest) {
        count(items.remove(digest), -1);
    }

    @SuppressWarnings("NonAtomicVolatileUpdate") // Only one thread writes.
    private void count(@Nullable Item<V> item, int change) {
        if (item == null) {
            return;
        }
        Shared<V> shared = requireNonNull(values.get(item.value()));
        int first = Math.max(0, change);
        shared.items += change;
        size += change;
        valuesChanged |= shared.items == first;
        if (item.hint() == NO_HINT) {
            shared.withoutHint += change;
            withoutHint += change;
            valuesChanged |= shared.withoutHint == first;
        }
        if (shared.items == 0) {
            values.remove(item.value());
        }
    }

    private void rebuildFilter() {
        long[] words = new long[Math.min(MAX_WORDS, Integer.highestOneBit(size + 1) * 2)];
        for (Item<V> item : items.values()) {
            if (item.hint() != NO_HINT) {
                words[wordOf(item.hint(), words)] |= bitsOf(item.hint());
            }
        }
        hintsInFilter = size;
        filter = words;
    }

    /**
     * To replace all items, call this, put each, and call {@link #endGeneration}. The old ones hold meanwhile, and the table
     * is never there twice.
     */
    public void beginGeneration() {
        generation++;
    }

    public void endGeneration() {
        removeIf(item -> item.generation() != generation);
    }

    /** Frees the items that have ended. */
    public void sweep() {
        long now = clock.nowMicros();
        if (now >= nextEndMicros && now >= nextSweepMicros) {
            removeIf(item -> item.endsAtMicros() <= now);
            nextSweepMicros = now + (long) size * SWEEP_PAUSE_MICROS_PER_ITEM;
        }
    }

    private void removeIf(Predicate<Item<V>> isGone) {
        nextEndMicros = NEVER;
        items.forEach((digest, item) -> {
            if (isGone.test(item)) {
                remove(digest);
            } else {
                nextEndMicros = Math.min(nextEndMicros, item.endsAtMicros());
            }
        });
    }
}
