package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.FairBucket;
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
 * Weighted max-min shares of a concurrency limit. A few slots stay free. A member may take one of those if there would be
 * room for it once everyone who is further over their share, or of a lower priority, were cut back.
 *
 * <p>What a member holds doesn't tell a flood from a quiet member whose calls happen to overlap, but refusals do. Each
 * marks one of the member's slots, and a member with many marks is <i>pressing</i>. Those leave the free slots alone, and
 * even out among themselves as their work ends.
 *
 * <p>Of 40 slots, 4 stay free. A and B press, and hold 19 and 13. C holds 4, and may take the free ones. B may bring the
 * total to 37, and A only to 35.
 */
final class FairSlots implements Usage {
    private static final long MEMORY_MICROS = 60 * Limit.SECOND_MICROS;
    private static final int SLOTS_PER_MARK = 8;

    private record Slot(long id, long expiresAt, Member member, boolean isMarked) {}

    private static final class Holding {
        private long slots;
        private long marks;

        boolean isPressing() {
            return marks * SLOTS_PER_MARK > slots;
        }
    }

    private final FairBucket bucket;
    private final long now;
    // In order of expiry.
    private final List<Slot> slots = new ArrayList<>();
    private Contention rivalry = Contention.NONE;
    private boolean news;

    FairSlots(FairBucket bucket, long now) {
        this.bucket = bucket;
        this.now = now;
    }

    @Override
    public Usage at(Bucket current, long time) {
        FairSlots next = new FairSlots((FairBucket) current, time);
        next.slots.addAll(slots);
        next.slots.removeIf(slot -> slot.expiresAt() <= time);
        next.rivalry = rivalry.askedBy(next.bucket.member(), time, MEMORY_MICROS);
        next.news = !next.rivalry.equals(rivalry);
        return next;
    }

    @Override
    public boolean hasNews() {
        return news;
    }

    @Override
    public long waitFor(long cost) {
        return hasRoom() ? 0 : SlotBucket.RETRY_MICROS;
    }

    private boolean hasRoom() {
        Member asker = bucket.member();
        long count = bucket.limit().count();
        long kept = Math.max(1, (long) Math.sqrt((double) count / 2));
        long ceiling = Math.max(1, count - kept * asker.rank());
        long held = slots.size();
        if (rivalry.microsLeft(now) == 0) {
            return held < ceiling;
        }
        // The reserves of the priorities serve quiet members too, so a lower priority needs less of its own.
        long usable = ceiling - Math.max(1, kept / (asker.rank() + 1));
        if (held >= Math.max(1, count - asker.rank())) {
            return false;
        }
        if (held < usable - 1) {
            return true;
        }
        Map<Member, Holding> others = holdings();
        Holding own = Objects.requireNonNullElseGet(others.remove(asker), Holding::new);
        long wanted = own.slots + 1;
        // A quiet member may be marked by bad luck. Far under their share they pass, or each refusal would cause the
        // next.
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
            holding.marks += slot.isMarked() ? 1 : 0;
        }
        return holdings;
    }

    /** One who is behind the others that press may go a slot further, and one who is ahead stops a slot sooner. */
    private boolean fitsAmongPressing(Map<Member, Holding> others, Holding own, long usable, long most) {
        Member asker = bucket.member();
        long lower = 0;
        long behind = 0;
        for (Map.Entry<Member, Holding> other : others.entrySet()) {
            Member member = other.getKey();
            if (member.rank() > asker.rank()) {
                lower += other.getValue().slots;
            } else if (member.rank() == asker.rank() && other.getValue().isPressing()) {
                behind += other.getValue().slots * asker.weight() - own.slots * member.weight();
            }
        }
        return slots.size() - lower < Math.min(most, usable + Long.signum(behind));
    }

    /** Pressing members are cut back further, by {@code leeway} of the asker's slots, but keep one slot each. */
    private boolean fitsAfterCuts(Map<Member, Holding> others, long wanted, long leeway, long usable) {
        Member asker = bucket.member();
        // In units of a slot over the asker's weight, which keeps it whole.
        long filled = wanted * asker.weight();
        for (Map.Entry<Member, Holding> other : others.entrySet()) {
            Member member = other.getKey();
            long held = other.getValue().slots * asker.weight();
            if (member.rank() < asker.rank()) {
                filled += held;
            } else if (member.rank() == asker.rank()) {
                long level = other.getValue().isPressing() ? wanted - leeway : wanted;
                filled += Math.min(held, Math.max(asker.weight(), level * member.weight()));
            }
        }
        return filled <= usable * asker.weight();
    }

    @Override
    public void noteRefusal() {
        if (rivalry.microsLeft(now) == 0) {
            return;
        }
        for (int index = slots.size() - 1; index >= 0; index--) {
            Slot slot = slots.get(index);
            if (!slot.isMarked() && slot.member().equals(bucket.member())) {
                slots.set(index, new Slot(slot.id(), slot.expiresAt(), slot.member(), true));
                news = true;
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
        return Math.max(rivalry.microsLeft(now), lastExpiry() - now);
    }

    @Override
    public long charge(long units, long slotId) {
        // Redis keeps the mark in the lowest bit of the expiry.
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
        fields.put(rivalry.lastId()).put(rivalry.untilMicros());
        slots.forEach(slot -> fields.put(slot.id())
                .put(slot.expiresAt())
                .put(slot.member().packed())
                .put(slot.isMarked() ? 1 : 0));
    }

    @Override
    public void readFrom(LongBuffer fields) {
        rivalry = new Contention(fields.get(), fields.get());
        while (fields.hasRemaining()) {
            slots.add(new Slot(fields.get(), fields.get(), Member.unpacked(fields.get()), fields.get() != 0));
        }
    }
}
