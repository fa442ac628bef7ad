package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.FairBucket;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.store.Reading;
import java.util.ArrayList;
import java.util.List;

/**
 * Weighted max-min shares of a rate. What a member is served becomes their backlog, and the limit's rate drains all
 * backlogs at once, in proportion to their weights. A member is refused while their backlog is large.
 *
 * <p>Under {@code 100/s}, A and B flood and C asks for 10 a second. C's backlog drains faster than it grows, so C is
 * never refused. A and B always have one, and are served as fast as it drains: 45 a second each.
 *
 * <p>Nothing is drained one by one. {@code virtual} counts what a backlog of weight 1 has drained so far, and an entry
 * holds the value of it at which that member's backlog is gone. Only members with a backlog have an entry.
 */
final class FairRate implements Usage {
    /** Past this, the smallest backlog is dropped, so the members who matter stay. */
    private static final int MAX_ENTRIES = 500;

    private static final long MEMORY_MICROS = 600 * Limit.SECOND_MICROS;
    // Each priority drains a hundred times as fast as the next.
    private static final double[] RANK_FACTORS = {10_000, 100, 1};
    private static final double KEPT_PER_RANK = 0.15;
    private static final double RIVALS_PART = 0.8;
    private static final double BACKLOG_PER_FREE_UNIT = 4;
    // Keeps the smallest step of a finish above a double's precision.
    private static final double REBASE_AT = 65_536;

    private record Entry(Member member, double finish) {}

    private final FairBucket bucket;
    private final long now;
    private final double perMicro;
    // In order of finish.
    private final List<Entry> entries = new ArrayList<>();
    private long[] weights = new long[Member.RANKS];
    private Rivalry rivalry = Rivalry.NONE;
    private long at;
    private double virtual;
    private double total;
    private boolean news;

    FairRate(FairBucket bucket, long now) {
        this.bucket = bucket;
        this.now = now;
        this.at = now;
        this.perMicro =
                (double) bucket.limit().count() / (double) bucket.limit().periodMicros();
    }

    @Override
    public Usage at(Bucket current, long time) {
        FairRate next = new FairRate((FairBucket) current, time);
        next.entries.addAll(entries);
        next.weights = weights.clone();
        next.virtual = virtual;
        next.total = total;
        next.at = Math.max(at, time);
        next.drain((double) (next.at - at) * next.perMicro);
        next.rivalry = rivalry.askedBy(
                next.bucket.member(), time, MEMORY_MICROS + current.limit().periodMicros());
        next.news = !next.rivalry.equals(rivalry);
        return next;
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
        return (entry.finish() - virtual) * weightOf(entry.member());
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

    /** Use that nobody here is known to have made, as before an outage, drains as one more member's. */
    @Override
    public void follow(Usage whole) {
        if (whole instanceof TokenBucket tokens
                && !(whole instanceof LeakyBucket)
                && (double) tokens.used > total + 2) {
            add(new Member(0, 1, bucket.member().rank()), (double) tokens.used - total);
            news = true;
        }
    }

    @Override
    public boolean hasNews() {
        return news;
    }

    @Override
    public long waitFor(long cost) {
        Member member = bucket.member();
        double ceiling = (double) bucket.limit().burst() * (1 - KEPT_PER_RANK * member.rank());
        double excess = member.rank() > 0 ? Math.min(total, total + (double) cost - ceiling) : 0;
        int index = rivalry.microsLeft(now) > 0 ? indexOf(member) : -1;
        if (index >= 0) {
            double backlog = (entries.get(index).finish() - virtual) * weightOf(member);
            double share = member.weight() / (double) weights[member.rank()];
            double allowed = Math.min(RIVALS_PART * ceiling * share, BACKLOG_PER_FREE_UNIT * (ceiling - total));
            // Room also grows as the others drain, so the wait is taken short.
            excess = Math.max(
                    excess,
                    Math.min(backlog, backlog + (double) cost - allowed)
                            / (share + (allowed < RIVALS_PART * ceiling * share ? BACKLOG_PER_FREE_UNIT : 0)));
        }
        return excess <= 0 || cost == 0 || perMicro == 0
                ? 0
                : (long) Math.min((double) Arithmetic.CEILING, Math.ceil(excess / perMicro));
    }

    @Override
    public Reading.Fit fit(Limit limit, long amount) {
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
                rivalry.microsLeft(now),
                perMicro == 0 ? 0 : (long) Math.min((double) Arithmetic.CEILING, Math.ceil(total / perMicro)));
    }

    /** A lone member may run ahead of the even pace of a window, and owes nothing for that. */
    @Override
    public long charge(long units, long slotId) {
        boolean mayOwe = rivalry.microsLeft(now) > 0 || bucket.member().rank() > 0;
        add(
                bucket.member(),
                mayOwe
                        ? (double) units
                        : Math.max(
                                0,
                                Math.min((double) units, (double) bucket.limit().burst() - total)));
        return 0;
    }

    @Override
    public void refund(long units, long stamp) {
        add(bucket.member(), (double) -units);
    }

    @Override
    public int size() {
        return entries.size();
    }
}
