package dev.ratelimit.internal.fairness;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Member;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * The members of a shared rate for whose large requests there was no room lately. Small requests take each unit as it
 * comes back, so a large one finds room only if that is kept for it. {@link FairRate} keeps it.
 *
 * @param entries the largest last
 */
record LargeRequests(List<Entry> entries) {
    static final LargeRequests NONE = new LargeRequests(List.of());

    private static final int MAX_ENTRIES = 8;
    private static final long PARTS = 65_536;
    private static final long MINUTE_MICROS = 60 * Limit.SECOND_MICROS;
    private static final long WEIGHTS = 128;

    /**
     * It is stored after the backlogs, in their form, as a member of no weight with a very late finish. A node of the
     * first release takes that for a backlog of nothing, so both can share a limit.
     *
     * @param parts the cost, in 65,536ths of the burst
     */
    record Entry(Member member, long parts, long untilMinute) {
        static Entry read(Member weightless, double finish) {
            long packed = (long) finish;
            long rest = packed / (2 * PARTS);
            return new Entry(
                    new Member(weightless.id(), (int) (rest % WEIGHTS), weightless.rank()),
                    packed % (2 * PARTS),
                    rest / WEIGHTS);
        }

        void writeTo(LongBuffer fields) {
            long packed = (untilMinute * WEIGHTS + member.weight()) * 2 * PARTS + parts;
            fields.put(new Member(member.id(), 0, member.rank()).packed())
                    .put(Double.doubleToLongBits((double) packed));
        }

        double cost(double burst) {
            return (double) parts * burst / (double) PARTS;
        }
    }

    LargeRequests at(long now) {
        return entries.isEmpty()
                ? this
                : new LargeRequests(entries.stream()
                        .filter(entry -> entry.untilMinute() * MINUTE_MICROS > now)
                        .toList());
    }

    /** Zero if the member has no entry. */
    long partsOf(Member member) {
        return entries.stream()
                .filter(entry -> entry.member().equals(member))
                .mapToLong(Entry::parts)
                .findFirst()
                .orElse(0);
    }

    /**
     * An entry is made when a request lacks room, and lasts while the member goes on asking for half as much or more.
     */
    LargeRequests askedBy(Member member, double partOfBurst, boolean lacksRoom, long untilMicros) {
        long parts = (long) Math.ceil(partOfBurst * (double) PARTS);
        long known = partsOf(member);
        if (known == 0 ? !lacksRoom : 2 * parts < known) {
            return this;
        }
        Entry own = new Entry(member, Math.max(parts, known), untilMicros / MINUTE_MICROS + 1);
        if (entries.contains(own)) {
            return this;
        }
        List<Entry> next = new ArrayList<>(entries);
        next.removeIf(entry -> entry.member().equals(member));
        next.add(
                (int) next.stream().filter(entry -> entry.parts() < own.parts()).count(), own);
        return new LargeRequests(next.subList(Math.max(0, next.size() - MAX_ENTRIES), next.size()));
    }

    LargeRequests with(Entry largest) {
        return new LargeRequests(
                Stream.concat(entries.stream(), Stream.of(largest)).toList());
    }

    long microsLeft(long now) {
        long left = 0;
        for (Entry entry : entries) {
            left = Math.max(left, entry.untilMinute() * MINUTE_MICROS - now);
        }
        return left;
    }
}
