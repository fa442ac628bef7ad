package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.SlotBucket;
import java.nio.LongBuffer;
import java.util.Arrays;

/** Work in progress, in order of expiry. Each slot has an id, so that it is freed only once. */
final class Slots implements Usage {

    private static final long[] NONE = {};
    private static final int FIELDS = 2;
    private static final int EXPIRY = 1;

    private final long count;
    private final long now;
    // Each slot's id and expiry, from "first" up to "end". The array is shared with the usage that this was made from.
    private long[] slots = NONE;
    private int first;
    private int end;

    Slots(Bucket bucket, long now) {
        this.count = bucket.limit().count();
        this.now = now;
    }

    @Override
    public Usage at(Bucket bucket, long time) {
        Slots next = new Slots(bucket, time);
        next.takeOver(this);
        while (next.first < end && slots[next.first + EXPIRY] <= time) {
            next.first += FIELDS;
        }
        return next;
    }

    @Override
    public boolean takeOver(Usage changed) {
        if (!(changed instanceof Slots copy)) {
            return false;
        }
        slots = copy.slots;
        first = copy.first;
        end = copy.end;
        return true;
    }

    @Override
    public long waitFor(long cost) {
        return cost <= remaining() ? 0 : SlotBucket.RETRY_MICROS;
    }

    @Override
    public long remaining() {
        return count - size();
    }

    @Override
    public long untilWhole() {
        return first == end ? 0 : slots[end - FIELDS + EXPIRY] - now;
    }

    @Override
    public long charge(long units, long slotId) {
        add(slotId, now + Math.max(untilWhole(), SlotBucket.LIFE_MICROS));
        return slotId;
    }

    private void add(long slotId, long expiresAt) {
        if (end == slots.length) {
            slots = Arrays.copyOfRange(slots, first, first + 2 * (end - first) + FIELDS);
            end -= first;
            first = 0;
        }
        slots[end] = slotId;
        slots[end + EXPIRY] = expiresAt;
        end += FIELDS;
    }

    @Override
    public void refund(long units, long slotId) {
        for (int at = end - FIELDS; at >= first; at -= FIELDS) {
            if (slots[at] == slotId) {
                end -= FIELDS;
                System.arraycopy(slots, at + FIELDS, slots, at, end - at);
            }
        }
        // A caller who once held many slots must not keep their room.
        if (slots.length > 8 * FIELDS * (size() + 1)) {
            slots = Arrays.copyOfRange(slots, first, end);
            end -= first;
            first = 0;
        }
    }

    /** Takes the slot again if it has lapsed, whatever the limit: its work is running. */
    @Override
    public void renew(long slotId) {
        refund(1, slotId);
        charge(1, slotId);
    }

    @Override
    public int size() {
        return (end - first) / FIELDS;
    }

    @Override
    public void writeTo(LongBuffer fields) {
        fields.put(slots, first, end - first);
    }

    @Override
    public void readFrom(LongBuffer fields) {
        while (fields.hasRemaining()) {
            add(fields.get(), fields.get());
        }
    }
}
