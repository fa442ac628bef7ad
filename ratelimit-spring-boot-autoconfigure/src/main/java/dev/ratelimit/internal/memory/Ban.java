package dev.ratelimit.internal.memory;

import dev.ratelimit.internal.store.Meter;

/** Refuses everything until a set time. Charging it starts the ban. */
final class Ban implements Usage {

    private final long length;
    private final long now;
    private long endsAt;

    Ban(Meter meter, long now) {
        this.length = meter.limit().periodMicros();
        this.now = now;
    }

    @Override
    public Usage at(Meter meter, long time) {
        Ban next = new Ban(meter, time);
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
        endsAt = now + length;
        return 0;
    }

    @Override
    public void refund(long units, long stamp) {
        endsAt = 0;
    }
}
