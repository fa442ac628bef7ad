package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.RateBucket;
import java.nio.LongBuffer;

/**
 * This window's count, plus the last one's weighted by how much of it a sliding window still covers. With 100 in the
 * last minute, 15 s into this one, 75 of them still count.
 */
final class SlidingWindow implements Usage {

    private final long count;
    private final long period;
    private final long now;
    private long startsAt;
    private long current;
    private long previous;

    SlidingWindow(Bucket bucket, long now) {
        this.count = bucket.limit().count();
        this.period = bucket.limit().periodMicros();
        this.now = now;
        this.startsAt = now - now % period;
    }

    @Override
    public Usage at(Bucket bucket, long time) {
        SlidingWindow next = new SlidingWindow(bucket, time);
        if (next.startsAt <= startsAt) {
            next.startsAt = startsAt;
            next.current = current;
            next.previous = previous;
        } else if (next.startsAt == startsAt + period) {
            next.previous = current;
        }
        return next;
    }

    private long untilEnd() {
        return startsAt + period - now;
    }

    @Override
    public long waitFor(long cost) {
        if (cost <= remaining()) {
            return 0;
        }
        long room = count - current - cost;
        if (room >= 0) {
            return untilEnd() - Arithmetic.mulDiv(room, period, previous).quotient();
        }
        return untilEnd()
                + period
                - Arithmetic.mulDiv(count - cost, period, current).quotient();
    }

    @Override
    public long remaining() {
        return count
                - current
                - Arithmetic.mulDiv(previous, Math.min(period, untilEnd()), period)
                        .roundedUp();
    }

    @Override
    public long untilWhole() {
        if (current > 0) {
            return untilEnd() + period;
        }
        return previous > 0 ? untilEnd() : 0;
    }

    @Override
    public long horizonMicros(RateBucket rate) {
        return 2 * rate.limit().periodMicros();
    }

    @Override
    public long charge(long units, long slotId) {
        current = Math.min(current + units, Arithmetic.MAX_USED);
        return startsAt;
    }

    @Override
    public void refund(long units, long stamp) {
        if (stamp == startsAt) {
            current = Math.max(0, current - units);
        } else if (stamp == startsAt - period) {
            previous = Math.max(0, previous - units);
        }
    }

    @Override
    public boolean takeOver(Usage changed) {
        if (!(changed instanceof SlidingWindow copy)) {
            return false;
        }
        startsAt = copy.startsAt;
        current = copy.current;
        previous = copy.previous;
        return true;
    }

    @Override
    public void writeTo(LongBuffer fields) {
        fields.put(startsAt).put(current).put(previous);
    }

    @Override
    public void readFrom(LongBuffer fields) {
        startsAt = fields.get();
        current = fields.get();
        previous = fields.get();
    }
}
