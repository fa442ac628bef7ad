package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.FairBucket;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.SlotBucket;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * Weighted max-min shares of a concurrency limit. A member may take a slot if there would be room for it once everyone
 * who is further over their share, or of a lower priority, were cut back. A few slots stay free for such members, and
 * whoever is furthest over shrinks as their work ends.
 *
 * <p>Of 20 slots, 3 stay free. A holds 15 and B holds 2. B may take a third, since A cut back to 3 would leave room. A may
 * not take a sixteenth, nor take its next slot again when that comes free.
 */
final class FairSlots implements Usage {
    private static final long MEMORY_MICROS = 60 * Limit.SECOND_MICROS;

    private record Slot(long id, long expiresAt, Member member) {}

    private final FairBucket bucket;
    private final long now;
    // In order of expiry.
    private final List<Slot> slots = new ArrayList<>();
    private Rivalry rivalry = Rivalry.NONE;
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
        long usable = rivalry.microsLeft(now) > 0 ? ceiling - kept : ceiling;
        if (slots.size() < usable || slots.size() >= ceiling) {
            return slots.size() < ceiling;
        }
        Map<Member, Long> running = slots.stream().collect(Collectors.groupingBy(Slot::member, Collectors.counting()));
        long wanted = running.getOrDefault(asker, 0L) + 1;
        // In units of a slot over the asker's weight, which keeps it whole.
        long filled = wanted * asker.weight();
        for (Map.Entry<Member, Long> other : running.entrySet()) {
            Member member = other.getKey();
            long held = other.getValue() * asker.weight();
            if (!member.equals(asker) && member.rank() <= asker.rank()) {
                filled += member.rank() < asker.rank() ? held : Math.min(held, wanted * member.weight());
            }
        }
        return wanted == 1 || filled <= usable * asker.weight();
    }

    @Override
    public Reading.Fit fit(Limit limit, long amount) {
        return hasRoom() ? Reading.Fit.NOW : Reading.Fit.LATER;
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
        slots.add(new Slot(slotId, Math.max(lastExpiry(), now + SlotBucket.LIFE_MICROS), bucket.member()));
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
}
