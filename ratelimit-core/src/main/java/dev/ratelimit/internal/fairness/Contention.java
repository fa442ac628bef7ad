package dev.ratelimit.internal.fairness;

import dev.ratelimit.internal.store.Member;

/**
 * Whether more than one member has asked for a limit lately. A lone member may take all of it. Under contention, some
 * is kept free, so that a quiet member doesn't have to win a race for each unit.
 *
 * @param lastId the member who asked when this was last changed, or -1
 */
record Contention(long lastId, long untilMicros) {
    static final Contention NONE = new Contention(-1, 0);

    /** The end moves at most twice in each {@code memoryMicros}, so that refusals seldom cause a write. */
    Contention askedBy(Member member, long now, long memoryMicros) {
        long id = Integer.toUnsignedLong(member.id());
        if (lastId < 0) {
            return new Contention(id, 0);
        }
        return id != lastId && untilMicros < now + memoryMicros / 2 ? new Contention(id, now + memoryMicros) : this;
    }

    long microsLeft(long now) {
        return Math.max(0, untilMicros - now);
    }
}
