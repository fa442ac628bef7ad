package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.RateBucket;
import java.nio.LongBuffer;

/** One counter for each window of the clock or the calendar. */
final class FixedWindow implements Usage {

    private final long count;
    private final long now;
    private long endsAt;
    private long used;

    FixedWindow(Bucket bucket, long now) {
        this.count = bucket.limit().count();
        this.now = now;
    }

    @Override
    public Usage at(Bucket bucket, long time) {
        FixedWindow next = new FixedWindow(bucket, time);
        long period = bucket.limit().periodMicros();
        if (time < endsAt) {
            next.endsAt = endsAt;
            next.used = used;
        } else {
            next.endsAt = bucket instanceof RateBucket rate && rate.isCalendar()
                    ? rate.calendarStartMicros(time, 1)
                    : time - time % period + period;
        }
        return next;
    }

    @Override
    public long waitFor(long cost) {
        return used + cost <= count ? 0 : endsAt - now;
    }

    @Override
    public long remaining() {
        return count - used;
    }

    @Override
    public long untilWhole() {
        return used == 0 ? 0 : endsAt - now;
    }

    @Override
    public long horizonMicros(RateBucket rate) {
        long period = rate.limit().periodMicros();
        // A calendar's days and months may be a little longer than their nominal length.
        return rate.isCalendar() ? period + period / 10 : period;
    }

    @Override
    public long charge(long units, long slotId) {
        used = Math.min(used + units, Arithmetic.MAX_USED);
        return endsAt;
    }

    @Override
    public void refund(long units, long stamp) {
        if (stamp == endsAt) {
            used = Math.max(0, used - units);
        }
    }

    @Override
    public boolean takeOver(Usage changed) {
        if (!(changed instanceof FixedWindow copy)) {
            return false;
        }
        endsAt = copy.endsAt;
        used = copy.used;
        return true;
    }

    @Override
    public void writeTo(LongBuffer fields) {
        fields.put(endsAt).put(used);
    }

    @Override
    public void readFrom(LongBuffer fields) {
        endsAt = fields.get();
        used = fields.get();
    }
}
