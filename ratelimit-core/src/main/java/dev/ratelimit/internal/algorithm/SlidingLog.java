package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.store.Bucket;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.List;

/** Every charge with its time, oldest first. Charges in one microsecond add up in one entry. */
public final class SlidingLog implements Usage {

    private record Entry(long at, long units) {}

    private final long count;
    private final long period;
    private final long now;
    // The list is shared with the usage that this one was made from. The entries before the index "first" have lapsed.
    private List<Entry> entries = new ArrayList<>();
    private int first;
    private long used;

    SlidingLog(Bucket bucket, long now) {
        this.count = bucket.limit().count();
        this.period = bucket.limit().periodMicros();
        this.now = now;
    }

    @Override
    public Usage at(Bucket bucket, long time) {
        SlidingLog next = new SlidingLog(bucket, time);
        next.entries = entries;
        next.first = first;
        next.used = used;
        while (next.first < entries.size() && entries.get(next.first).at() + period <= time) {
            next.used -= entries.get(next.first++).units();
        }
        return next;
    }

    @Override
    public long waitFor(long cost) {
        long excess = used + cost - count;
        int lapsed = first;
        while (excess > 0) {
            excess -= entries.get(lapsed++).units();
        }
        return lapsed == first ? 0 : entries.get(lapsed - 1).at() + period - now;
    }

    @Override
    public long remaining() {
        return count - used;
    }

    @Override
    public long untilWhole() {
        return size() == 0 ? 0 : entries.get(entries.size() - 1).at() + period - now;
    }

    @Override
    public long charge(long units, long slotId) {
        long added = Math.min(units, Arithmetic.MAX_USED - used);
        if (added == 0) {
            return 0;
        }
        used += added;
        if (first > size() / 4) {
            entries.subList(0, first).clear();
            first = 0;
        }
        int last = entries.size() - 1;
        if (last >= first && entries.get(last).at() >= now) {
            Entry newest = entries.get(last);
            entries.set(last, new Entry(newest.at(), newest.units() + added));
            return newest.at();
        }
        entries.add(new Entry(now, added));
        return now;
    }

    @Override
    public void refund(long units, long stamp) {
        for (int i = entries.size() - 1; i >= first && entries.get(i).at() >= stamp; i--) {
            Entry entry = entries.get(i);
            if (entry.at() == stamp) {
                used -= Math.min(units, entry.units());
                if (units >= entry.units()) {
                    entries.remove(i);
                } else {
                    entries.set(i, new Entry(stamp, entry.units() - units));
                }
                return;
            }
        }
    }

    @Override
    public int size() {
        return entries.size() - first;
    }

    @Override
    public void writeTo(LongBuffer fields) {
        entries.subList(first, entries.size())
                .forEach(entry -> fields.put(entry.at()).put(entry.units()));
    }

    @Override
    public void readFrom(LongBuffer fields) {
        while (fields.hasRemaining()) {
            Entry entry = new Entry(fields.get(), fields.get());
            entries.add(entry);
            used += entry.units();
        }
    }
}
