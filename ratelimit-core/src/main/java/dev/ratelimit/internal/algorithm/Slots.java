package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.SlotBucket;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.List;

/** Work in progress, in order of expiry. Each slot has an id, so that it is freed only once. */
final class Slots implements Usage {

    private record Slot(long id, long expiresAt) {}

    private final long count;
    private final long now;
    private List<Slot> slots = new ArrayList<>();

    Slots(Bucket bucket, long now) {
        this.count = bucket.limit().count();
        this.now = now;
    }

    @Override
    public Usage at(Bucket bucket, long time) {
        Slots next = new Slots(bucket, time);
        next.slots = slots;
        if (!slots.isEmpty() && slots.get(0).expiresAt() <= time) {
            next.slots = new ArrayList<>(slots);
            next.slots.removeIf(slot -> slot.expiresAt() <= time);
        }
        return next;
    }

    @Override
    public long waitFor(long cost) {
        return cost <= remaining() ? 0 : SlotBucket.RETRY_MICROS;
    }

    @Override
    public long remaining() {
        return count - slots.size();
    }

    @Override
    public long untilWhole() {
        return slots.isEmpty() ? 0 : slots.get(slots.size() - 1).expiresAt() - now;
    }

    @Override
    public long charge(long units, long slotId) {
        slots.add(new Slot(slotId, now + Math.max(untilWhole(), SlotBucket.LIFE_MICROS)));
        return slotId;
    }

    @Override
    public void refund(long units, long slotId) {
        slots.removeIf(slot -> slot.id() == slotId);
    }

    /** Takes the slot again if it has lapsed, whatever the limit: its work is running. */
    @Override
    public void renew(long slotId) {
        refund(1, slotId);
        charge(1, slotId);
    }

    @Override
    public int size() {
        return slots.size();
    }

    @Override
    public void writeTo(LongBuffer fields) {
        slots.forEach(slot -> fields.put(slot.id()).put(slot.expiresAt()));
    }

    @Override
    public void readFrom(LongBuffer fields) {
        while (fields.hasRemaining()) {
            slots.add(new Slot(fields.get(), fields.get()));
        }
    }
}
