package dev.ratelimit.internal.fairness;

import dev.ratelimit.internal.algorithm.LeakyBucket;
import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.store.Reading;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Weighted max-min shares of a rate. What a member is served becomes their backlog, and the limit's rate drains all
 * backlogs at once, in proportion to their weights. A member is refused if their backlog is more than their share of
 * the burst, or more than four times what is free.
 *
 * <p>Under {@code 100/s}, A and B flood and C asks for 10 a second. C's backlog drains faster than it grows, so C is
 * never refused. A and B always have one, and are served as fast as it drains: 45 a second each.
 *
 * <p>Once a member's request was too large for what was free, the others leave room for it: its cost, less that
 * member's backlog. So the room grows at the pace of their share, and is there whenever they have kept within it.
 *
 * <p>Nothing is drained one by one. {@code virtual} counts what a backlog of weight 1 has drained so far, and an entry
 * holds the value of it at which that member's backlog is gone. Only members with a backlog have an entry.
 */
final class FairRate implements Usage {
    /** With more entries than this, the smallest backlog is dropped, since it affects the shares least. */
    private static final int MAX_ENTRIES = 500;

    private static final long MEMORY_MICROS = 600 * Limit.SECOND_MICROS;
    // Each priority drains a hundred times as fast as the next.
    private static final double[] RANK_FACTORS = {10_000, 100, 1};
    private static final double KEPT_PER_RANK = 0.15;
    private static final double BACKLOG_PER_FREE_UNIT = 4;
    private static final double SAVES_PER_WINDOW = 32;
    // The parts of the burst that may be kept for large requests. What a window keeps for nobody is lost, so it keeps
    // less.
    private static final double MOST_ROOM_IN_BUCKET = 0.8;
    private static final double MOST_ROOM_IN_WINDOW = 0.5;
    private static final double ROOM_IN_WINDOW_FOR_ANYONE = 0.1;
    // The field virtual is reset to zero past this, so that a double still holds the smallest change to a finish.
    private static final double REBASE_AT = 65_536;

    private record Entry(Member member, double finish) {}

    private final FairBucket bucket;
    private final long now;
    // In order of finish.
    private final List<Entry> entries = new ArrayList<>();
    private long[] weights = new long[Member.RANKS];
    private Contention contention = Contention.NONE;
    private LargeRequests large = LargeRequests.NONE;
    private SpareCapacity capacity;
    private boolean isWindow;
    private boolean isQueue;
    private long at;
    private double virtual;
    private double total;
    private boolean dirty;

    FairRate(FairBucket bucket, long now) {
        this.bucket = bucket;
        this.now = now;
        this.at = now;
        this.capacity = SpareCapacity.ofBucket(bucket.limit(), 0);
    }

    @Override
    public Usage at(Bucket current, long time) {
        FairRate next = new FairRate((FairBucket) current, time);
        next.entries.addAll(entries);
        next.weights = weights.clone();
        next.virtual = virtual;
        next.total = total;
        next.at = at;
        next.large = large.at(time);
        next.contention = contention.askedBy(
                next.bucket.member(), time, MEMORY_MICROS + current.limit().periodMicros());
        next.dirty = !next.contention.equals(contention);
        return next;
    }

    /** Backlogs drain here, since only the limit's own usage says how fast. */
    @Override
    public void follow(Usage whole) {
        isWindow = !whole.isBucket();
        isQueue = whole instanceof LeakyBucket;
        capacity = isWindow
                ? SpareCapacity.ofWindow(bucket.limit(), whole, roomKept(Member.RANKS))
                : SpareCapacity.ofBucket(bucket.limit(), total);
        // Even a refusal must save the state now and then. Otherwise the time in which a window was spent would later
        // be drained at the pace of the next window.
        dirty |= isWindow
                && (double) (now - at) * SAVES_PER_WINDOW
                        > (double) bucket.limit().periodMicros();
        drain((double) Math.max(0, now - at) * capacity.unitsPerMicro());
        at = Math.max(at, now);
        if (!isWindow) {
            double used = (double) (bucket.limit().burst() - whole.remaining());
            // Use that no member is known to have made, as before an outage, drains as the backlog of one more member.
            if (!isQueue && used > total + 2) {
                add(new Member(0, 1, bucket.member().rank()), used - total);
                dirty = true;
            }
            capacity = SpareCapacity.ofBucket(bucket.limit(), total);
        } else if (!large.entries().isEmpty()) {
            // The room has grown by what was drained.
            capacity = SpareCapacity.ofWindow(bucket.limit(), whole, roomKept(Member.RANKS));
        }
    }

    private static double weightOf(Member member) {
        return member.weight() * RANK_FACTORS[member.rank()];
    }

    private void drain(double units) {
        double left = units;
        total = Math.max(0, total - units);
        while (left > 0 && !entries.isEmpty()) {
            double weight =
                    (double) weights[0] * RANK_FACTORS[0] + (double) weights[1] * RANK_FACTORS[1] + (double) weights[2];
            double untilFirst = (entries.get(0).finish() - virtual) * weight;
            if (untilFirst > left) {
                virtual += left / weight;
                break;
            }
            left -= untilFirst;
            virtual = entries.get(0).finish();
            remove(0);
        }
        if (entries.isEmpty()) {
            virtual = 0;
            total = 0;
        } else if (virtual > REBASE_AT) {
            entries.replaceAll(entry -> new Entry(entry.member(), entry.finish() - virtual));
            virtual = 0;
        }
    }

    /** Gives the backlog that the entry had. */
    private double remove(int index) {
        Entry entry = entries.remove(index);
        weights[entry.member().rank()] -= entry.member().weight();
        return backlogOf(entry);
    }

    private double backlogOf(Entry entry) {
        return (entry.finish() - virtual) * weightOf(entry.member());
    }

    private double ownBacklog() {
        return backlogOf(bucket.member());
    }

    private double backlogOf(Member member) {
        int index = indexOf(member);
        return index < 0 ? 0 : backlogOf(entries.get(index));
    }

    private int indexOf(Member member) {
        int index = entries.size() - 1;
        while (index >= 0 && !entries.get(index).member().equals(member)) {
            index--;
        }
        return index;
    }

    private void add(Member member, double units) {
        int index = indexOf(member);
        double before = index < 0 ? 0 : remove(index);
        double backlog = Math.max(0, before + units);
        total = Math.max(0, total + backlog - before);
        if (backlog > 0) {
            double finish = virtual + backlog / weightOf(member);
            int place = entries.size();
            while (place > 0 && entries.get(place - 1).finish() > finish) {
                place--;
            }
            entries.add(place, new Entry(member, finish));
            weights[member.rank()] += member.weight();
        }
        if (entries.size() > MAX_ENTRIES) {
            total = Math.max(0, total - remove(0));
        }
    }

    @Override
    public boolean isDirty() {
        return dirty;
    }

    @Override
    public long waitFor(long cost) {
        Member requester = bucket.member();
        if (cost == 0 || isUnopposed()) {
            return 0;
        }
        double burst = (double) bucket.limit().burst();
        double kept = keptForHigherRanks();
        double backlog = ownBacklog();
        double room = roomToLeave(cost, backlog);
        double open = openBeside(room);
        if (room > 0 && (double) cost > open) {
            return capacity.microsUntilMore((double) cost - open);
        }
        double excess = requester.rank() > 0 ? Math.min(burst - capacity.free(), (double) cost - open) : 0;
        double share = shareOf(backlog);
        double wanted = backlog + (double) cost;
        if (contention.microsLeft(now) > 0) {
            double spare = SpareCapacity.spareUnits(burst);
            // A flood's own cost must not use up the spare units.
            double wantedFree = Math.min(wanted, spare + Math.min((double) cost, spare) - 1);
            double needed = Math.max(wanted, BACKLOG_PER_FREE_UNIT * wantedFree);
            double over = needed * capacity.reservePart() - BACKLOG_PER_FREE_UNIT * open;
            // Room also grows as the others drain, so the wait is taken short.
            excess = Math.max(excess, Math.min(backlog, over) / (share + BACKLOG_PER_FREE_UNIT));
        }
        // This bound is cheap, and spares most calls the pass over all backlogs in aheadOf.
        if (excess <= 0 && wanted / share + otherPrioritiesAtMost() > burst - kept) {
            double ahead = aheadOf(wanted, backlog > 0);
            excess =
                    Math.min(requester.rank() > 0 ? ahead + backlog : backlog / share, ahead + wanted - (burst - kept));
        }
        return capacity.microsFor(excess);
    }

    private double keptForHigherRanks() {
        return (double) bucket.limit().burst() * KEPT_PER_RANK * bucket.member().rank();
    }

    /** What the requester may take of what is free. */
    private double openBeside(double room) {
        return capacity.free() - Math.max(room, keptForHigherRanks() * capacity.reservePart());
    }

    private double shareOf(double backlog) {
        Member requester = bucket.member();
        return requester.weight() / (double) (weights[requester.rank()] + (backlog > 0 ? 0 : requester.weight()));
    }

    private double roomFor(LargeRequests.Entry entry) {
        return Math.max(0, entry.cost((double) bucket.limit().burst()) - backlogOf(entry.member()));
    }

    /** The units that are kept free for the large requests of this priority and those above it. */
    private double roomKept(int rank) {
        double room = 0;
        for (LargeRequests.Entry entry : large.entries()) {
            room += entry.member().rank() <= rank ? roomFor(entry) : 0;
        }
        return Math.min(room, (double) bucket.limit().burst() * (isWindow ? MOST_ROOM_IN_WINDOW : MOST_ROOM_IN_BUCKET));
    }

    /**
     * The room that the requester must leave for others' large requests. A member may take the room that is kept for
     * them. With no backlog they may also take the room of smaller requests, so that no two members wait for each
     * other.
     */
    private double roomToLeave(long cost, double backlog) {
        if (large.entries().isEmpty()) {
            return 0;
        }
        Member requester = bucket.member();
        long ownParts = large.partsOf(requester);
        double room = roomKept(requester.rank());
        for (LargeRequests.Entry entry : large.entries()) {
            if (entry.member().equals(requester)
                    || (backlog == 0 && entry.member().rank() == requester.rank() && entry.parts() <= ownParts)) {
                room -= roomFor(entry);
            }
        }
        return Math.max(0, Math.min(room, (double) (bucket.limit().burst() - cost)));
    }

    /** Asks that room be kept for a large request. A leaky bucket gives a turn whatever the cost, so it needs none. */
    private void noteIfLarge(long cost) {
        double burst = (double) bucket.limit().burst();
        if (isQueue || (double) cost <= SpareCapacity.spareUnits(burst) || (double) cost > burst) {
            return;
        }
        double backlog = ownBacklog();
        if (isWindow && (double) cost > burst * Math.max(ROOM_IN_WINDOW_FOR_ANYONE, shareOf(backlog))) {
            return;
        }
        boolean lacksRoom = backlog < (double) cost && (double) cost > openBeside(roomToLeave(cost, backlog));
        LargeRequests before = large;
        large = large.askedBy(
                bucket.member(),
                (double) cost / burst,
                lacksRoom,
                now + MEMORY_MICROS + bucket.limit().periodMicros());
        dirty |= !large.equals(before);
    }

    private double otherPrioritiesAtMost() {
        return weights[0] + weights[1] + weights[2] > weights[bucket.member().rank()] ? total : 0;
    }

    private boolean isUnopposed() {
        return contention.microsLeft(now) == 0 && bucket.member().rank() == 0;
    }

    /**
     * The others' backlogs, once those who are further over their share are cut back. A lower priority's count half, or
     * each priority's flood would have a burst of its own, window after window.
     *
     * <p>Beside a busy requester, a member of three times the weight is taken to want three times what they have, or
     * the quicker of two floods would have the burst whatever their weights.
     */
    private double aheadOf(double wanted, boolean isBusy) {
        Member requester = bucket.member();
        double ahead = 0;
        for (Entry entry : entries) {
            Member member = entry.member();
            if (member.rank() != requester.rank()) {
                ahead += backlogOf(entry) / (member.rank() < requester.rank() ? 1 : 2);
            } else if (!member.equals(requester)) {
                double ratio = member.weight() / (double) requester.weight();
                ahead += Math.min(wanted * ratio, backlogOf(entry) * (isBusy ? Math.max(1, ratio) : 1));
            }
        }
        return ahead;
    }

    @Override
    public Reading.Fit fit(Limit limit, long amount) {
        noteIfLarge(amount);
        return waitFor(amount) == 0 ? Reading.Fit.NOW : Reading.Fit.LATER;
    }

    @Override
    public Reading reading(Limit limit, long time, Reading.Fit fit, long amount, long delayMicros, long stamp) {
        return new Reading(
                fit,
                limit.count(),
                limit.burst(),
                remaining(),
                fit == Reading.Fit.NOW ? 0 : waitFor(amount),
                time + untilWhole(),
                0,
                0);
    }

    /** The limit's own bucket says what is left. */
    @Override
    public long remaining() {
        return bucket.limit().burst();
    }

    @Override
    public long untilWhole() {
        return Math.max(
                Math.max(contention.microsLeft(now), large.microsLeft(now)),
                SpareCapacity.ofBucket(bucket.limit(), total).microsFor(total));
    }

    /** A lone member may run ahead of the even pace of a window, and owes no more than the burst for that. */
    @Override
    public long charge(long units, long slotId) {
        double mostOwed = isUnopposed() ? Math.max(0, (double) bucket.limit().burst() - ownBacklog()) : (double) units;
        add(bucket.member(), Math.min((double) units, mostOwed));
        return 0;
    }

    @Override
    public void refund(long units, long stamp) {
        add(bucket.member(), (double) -units);
    }

    @Override
    public int size() {
        return entries.size() + large.entries().size();
    }

    @Override
    public void writeTo(LongBuffer fields) {
        fields.put(contention.lastId()).put(contention.untilMicros()).put(at);
        fields.put(Double.doubleToLongBits(virtual)).put(Double.doubleToLongBits(total));
        entries.forEach(entry -> fields.put(entry.member().packed()).put(Double.doubleToLongBits(entry.finish())));
        large.entries().forEach(entry -> entry.writeTo(fields));
    }

    @Override
    public void readFrom(LongBuffer fields) {
        contention = new Contention(fields.get(), fields.get());
        at = fields.get();
        virtual = Double.longBitsToDouble(fields.get());
        total = Double.longBitsToDouble(fields.get());
        while (fields.hasRemaining()) {
            Member member = Member.unpacked(fields.get());
            double finish = Double.longBitsToDouble(fields.get());
            if (member.weight() == 0) {
                large = large.with(LargeRequests.Entry.read(member, finish));
            } else {
                entries.add(new Entry(member, finish));
                weights[member.rank()] += member.weight();
            }
        }
    }
}
