package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.store.Bucket;
import java.util.ArrayList;
import java.util.List;

/** Every charge with its time, oldest first. Charges in one microsecond add up in one entry. */
public final class SlidingLog implements Usage {

    private record Entry(long at, long units) {}

    private final long count;
    private final long period;
    private final long now;
    private final List<Entry> entries = new ArrayList<>();
    private long used;

    SlidingLog(Bucket bucket, long now) {
        this.count = bucket.limit().count();
        this.period = bucket.limit().periodMicros();
        this.now = now;
    }

    @Override
    public Usage at(Bucket bucket, long time) {
        SlidingLog next = new SlidingLog(bucket, time);
        next.used = used;
        int first = 0;
        while (first < entries.size() && entries.get(first).at() + period <= time) {
            next.used -= entries.get(first++).units();
        }
        next.entries.addAll(entries.subList(first, entries.size()));
        return next;
    }

    @Override
    public long waitFor(long cost) {
        long excess = used + cost - count;
        int lapsed = 0;
        while (excess > 0) {
            excess -= entries.get(lapsed++).units();
        }
        return lapsed == 0 ? 0 : entries.get(lapsed - 1).at() + period - now;
    }

    @Override
    public long remaining() {
        return count - used;
    }

    @Override
    public long untilWhole() {
        return entries.isEmpty() ? 0 : entries.get(entries.size() - 1).at() + period - now;
    }

    @Override
    public long charge(long units, long slotId) {
        long added = Math.min(units, Arithmetic.MAX_USED - used);
        if (added == 0) {
            return 0;
        }
        used += added;
        int last = entries.size() - 1;
        if (last >= 0 && entries.get(last).at() >= now) {
            Entry newest = entries.get(last);
            entries.set(last, new Entry(newest.at(), newest.units() + added));
            return newest.at();
        }
        entries.add(new Entry(now, added));
        return now;
    }

    @Override
    public void refund(long units, long stamp) {
        for (int i = entries.size() - 1; i >= 0 && entries.get(i).at() >= stamp; i--) {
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
        return entries.size();
    }
}
