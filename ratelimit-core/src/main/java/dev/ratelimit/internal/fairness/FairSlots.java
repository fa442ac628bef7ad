package dev.ratelimit.internal.fairness;

import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.SlotBucket;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * Weighted max-min shares of a concurrency limit. A few slots stay free. A member may take one of those if there would
 * be room for it once everyone who is further over their share, or of a lower priority, were cut back.
 *
 * <p>What a member holds doesn't tell a flood from a quiet member whose calls happen to overlap, but refusals do. Each
 * flags one of the member's slots, and a member with many flagged slots is <i>pressing</i>. Those leave the free slots
 * alone, and even out among themselves as their work ends.
 *
 * <p>Of 40 slots, 4 stay free. A and B press, and hold 19 and 13. C holds 4, and may take the free ones. B may bring
 * the total to 37, and A only to 35.
 */
final class FairSlots implements Usage {
    private static final long MEMORY_MICROS = 60 * Limit.SECOND_MICROS;
    private static final int SLOTS_PER_REFUSAL = 8;

    private record Slot(long id, long expiresAt, Member member, boolean hasRefusal) {}

    private static final class Holding {
        private long slots;
        private long refusals;

        boolean isPressing() {
            return refusals * SLOTS_PER_REFUSAL > slots;
        }
    }

    private final FairBucket bucket;
    private final long now;
    // In order of expiry.
    private final List<Slot> slots = new ArrayList<>();
    private Contention contention = Contention.NONE;
    private boolean dirty;

    FairSlots(FairBucket bucket, long now) {
        this.bucket = bucket;
        this.now = now;
    }

    @Override
    public Usage at(Bucket current, long time) {
        FairSlots next = new FairSlots((FairBucket) current, time);
        next.slots.addAll(slots);
        next.slots.removeIf(slot -> slot.expiresAt() <= time);
        next.contention = contention.askedBy(next.bucket.member(), time, MEMORY_MICROS);
        next.dirty = !next.contention.equals(contention);
        return next;
    }

    @Override
    public boolean isDirty() {
        return dirty;
    }

    @Override
    public long waitFor(long cost) {
        return hasRoom() ? 0 : SlotBucket.RETRY_MICROS;
    }

    private boolean hasRoom() {
        Member requester = bucket.member();
        long count = bucket.limit().count();
        long kept = Math.max(1, (long) Math.sqrt((double) count / 2));
        long ceiling = Math.max(1, count - kept * requester.rank());
        long held = slots.size();
        if (contention.microsLeft(now) == 0) {
            return held < ceiling;
        }
        // The reserves of the priorities serve quiet members too, so a lower priority needs less of its own.
        long usable = ceiling - Math.max(1, kept / (requester.rank() + 1));
        if (held >= Math.max(1, count - requester.rank())) {
            return false;
        }
        if (held < usable - 1) {
            return true;
        }
        Map<Member, Holding> others = holdings();
        Holding own = Objects.requireNonNullElseGet(others.remove(requester), Holding::new);
        long wanted = own.slots + 1;
        // A quiet member may be flagged by bad luck. A member who is far under their share therefore passes, or each
        // refusal would cause the next.
        if (own.isPressing()
                ? fitsAfterCuts(others, wanted + wanted / 2, 0, usable)
                : fitsAfterCuts(others, wanted, 2 * kept, usable)) {
            return true;
        }
        if (own.slots == 0) {
            return held < ceiling;
        }
        return fitsAmongPressing(others, own, usable, Math.min(ceiling, count - 1));
    }

    private Map<Member, Holding> holdings() {
        Map<Member, Holding> holdings = new HashMap<>();
        for (Slot slot : slots) {
            Holding holding = holdings.computeIfAbsent(slot.member(), member -> new Holding());
            holding.slots++;
            holding.refusals += slot.hasRefusal() ? 1 : 0;
        }
        return holdings;
    }

    /**
     * A member who is behind the other pressing members may take one slot more, and a member who is ahead of them stops
     * one slot sooner.
     */
    private boolean fitsAmongPressing(Map<Member, Holding> others, Holding own, long usable, long most) {
        Member requester = bucket.member();
        long lower = 0;
        long behind = 0;
        for (Map.Entry<Member, Holding> other : others.entrySet()) {
            Member member = other.getKey();
            if (member.rank() > requester.rank()) {
                lower += other.getValue().slots;
            } else if (member.rank() == requester.rank() && other.getValue().isPressing()) {
                behind += other.getValue().slots * requester.weight() - own.slots * member.weight();
            }
        }
        return slots.size() - lower < Math.min(most, usable + Long.signum(behind));
    }

    /** Pressing members are cut back further, by {@code leeway} of the requester's slots, but keep one slot each. */
    private boolean fitsAfterCuts(Map<Member, Holding> others, long wanted, long leeway, long usable) {
        Member requester = bucket.member();
        // In units of a slot over the requester's weight, which keeps it whole.
        long filled = wanted * requester.weight();
        for (Map.Entry<Member, Holding> other : others.entrySet()) {
            Member member = other.getKey();
            long held = other.getValue().slots * requester.weight();
            if (member.rank() < requester.rank()) {
                filled += held;
            } else if (member.rank() == requester.rank()) {
                long level = other.getValue().isPressing() ? wanted - leeway : wanted;
                filled += Math.min(held, Math.max(requester.weight(), level * member.weight()));
            }
        }
        return filled <= usable * requester.weight();
    }

    @Override
    public void noteRefusal() {
        if (contention.microsLeft(now) == 0) {
            return;
        }
        for (int index = slots.size() - 1; index >= 0; index--) {
            Slot slot = slots.get(index);
            if (!slot.hasRefusal() && slot.member().equals(bucket.member())) {
                slots.set(index, new Slot(slot.id(), slot.expiresAt(), slot.member(), true));
                dirty = true;
                return;
            }
        }
    }

    @Override
    public Reading.Fit fit(Limit limit, long amount) {
        return hasRoom() ? Reading.Fit.NOW : Reading.Fit.LATER;
    }

    @Override
    public Reading reading(Limit limit, long time, Reading.Fit fit, long amount, long delayMicros, long stamp) {
        long waitMicros = fit == Reading.Fit.NOW ? 0 : SlotBucket.RETRY_MICROS;
        return new Reading(fit, limit.count(), limit.burst(), remaining(), waitMicros, time + untilWhole(), 0, 0);
    }

    /** The limit's own bucket says what is left. */
    @Override
    public long remaining() {
        return bucket.limit().burst();
    }

    private long lastExpiry() {
        return slots.isEmpty() ? now : slots.get(slots.size() - 1).expiresAt();
    }

    @Override
    public long untilWhole() {
        return Math.max(contention.microsLeft(now), lastExpiry() - now);
    }

    @Override
    public long charge(long units, long slotId) {
        // Redis keeps the refusal's flag in the lowest bit of the expiry.
        long expiresAt = Math.max(lastExpiry(), now + SlotBucket.LIFE_MICROS) & ~1L;
        slots.add(new Slot(slotId, expiresAt, bucket.member(), false));
        return 0;
    }

    @Override
    public void refund(long units, long slotId) {
        slots.removeIf(slot -> slot.id() == slotId);
    }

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
        fields.put(contention.lastId()).put(contention.untilMicros());
        slots.forEach(slot -> fields.put(slot.id())
                .put(slot.expiresAt())
                .put(slot.member().packed())
                .put(slot.hasRefusal() ? 1 : 0));
    }

    @Override
    public void readFrom(LongBuffer fields) {
        contention = new Contention(fields.get(), fields.get());
        while (fields.hasRemaining()) {
            slots.add(new Slot(fields.get(), fields.get(), Member.unpacked(fields.get()), fields.get() != 0));
        }
    }
}
