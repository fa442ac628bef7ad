package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.store.Bucket;
import java.nio.LongBuffer;

/** Refuses everything until a set time. Charging it starts the ban, and never shortens one. */
final class Ban implements Usage {

    private final long length;
    private final long now;
    private long endsAt;

    Ban(Bucket bucket, long now) {
        this.length = bucket.limit().periodMicros();
        this.now = now;
    }

    @Override
    public Usage at(Bucket bucket, long time) {
        Ban next = new Ban(bucket, time);
        next.endsAt = endsAt;
        return next;
    }

    @Override
    public long waitFor(long cost) {
        return untilWhole();
    }

    @Override
    public long remaining() {
        return endsAt > now ? 0 : 1;
    }

    @Override
    public long untilWhole() {
        return Math.max(0, endsAt - now);
    }

    @Override
    public long charge(long units, long slotId) {
        endsAt = Math.max(endsAt, now + length);
        return 1;
    }

    @Override
    public void refund(long units, long stamp) {
        endsAt = 0;
    }

    @Override
    public void writeTo(LongBuffer fields) {
        fields.put(endsAt);
    }

    @Override
    public void readFrom(LongBuffer fields) {
        endsAt = fields.get();
    }
}
