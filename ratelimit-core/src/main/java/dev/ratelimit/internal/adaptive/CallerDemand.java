package dev.ratelimit.internal.adaptive;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Member;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;

/**
 * What each member of a pool has asked for and been served lately, and so how they stand to their weighted max-min
 * share of what was served in all. Guarded by its pool's lock.
 */
final class CallerDemand {
    /** With more members than this, the half who ask least are forgotten, and only their total demand is kept. */
    static final int MAX_MEMBERS = 1024;

    // Demand is remembered for this time or this many calls, whichever is longer.
    private static final double MEMORY_MICROS = 1.5 * Limit.SECOND_MICROS;
    private static final double MEMORY_CALLS = 1000;
    private static final long REVIEW_MICROS = 100_000;
    private static final double FORGOTTEN_BELOW = 0.05;
    // A member who asks for just under their share is often seen a little over it.
    private static final double MARGIN = 1.3;

    /** From the last to be shed to the first. */
    enum Standing {
        /** They have the highest priority, and it is served in full. */
        FOREMOST,
        /** Their priority is served in full, or they ask for no more than their share. */
        WITHIN_SHARE,
        /** They ask for more than their share, and have had less. */
        BEHIND,
        OVER_SHARE,
        /** Higher priorities ask for all that there is. */
        OUTRANKED
    }

    static final class Demand {
        private final Member member;
        private double asked;
        private double served;

        Demand(Member member) {
            this.member = member;
        }

        void countServed() {
            served++;
        }

        private double perWeight() {
            return asked / member.weight();
        }
    }

    private final Map<Member, Demand> byMember = new HashMap<>();
    private final double[] askedByOthers = new double[Member.RANKS];
    private double servedToOthers;
    private double ended;
    private double rememberedMicros = 1;
    private double uncutPerMicro;
    private long reviewedAtMicros;
    private int askedSinceReview;
    // The highest priority that can't be served in full, its share for a weight of 1, and the most that one of it asks.
    private int marginalRank;
    private double level;
    private double top;

    Demand askedBy(Member member, long nowMicros, boolean inCut) {
        if (++askedSinceReview > 64 + 8 * byMember.size() || nowMicros - reviewedAtMicros >= REVIEW_MICROS) {
            review(nowMicros, inCut);
        }
        Demand demand = byMember.get(member);
        if (demand == null) {
            if (byMember.size() >= MAX_MEMBERS) {
                byMember.values().stream()
                        .sorted(Comparator.comparingDouble(Demand::perWeight))
                        .limit(MAX_MEMBERS / 2)
                        .toList()
                        .forEach(this::forget);
            }
            demand = new Demand(member);
            byMember.put(member, demand);
        }
        demand.asked++;
        if (member.rank() == marginalRank) {
            top = Math.max(top, demand.perWeight());
        }
        return demand;
    }

    private void forget(Demand demand) {
        byMember.remove(demand.member);
        askedByOthers[demand.member.rank()] += demand.asked;
        servedToOthers += demand.served;
    }

    void countEnded() {
        ended++;
    }

    int size() {
        return byMember.size();
    }

    Standing standingOf(Demand demand) {
        if (demand.member.rank() == 0 && marginalRank > 0) {
            return Standing.FOREMOST;
        }
        if (demand.member.rank() != marginalRank) {
            return demand.member.rank() < marginalRank
                    ? Standing.WITHIN_SHARE
                    : level == Double.POSITIVE_INFINITY ? Standing.OVER_SHARE : Standing.OUTRANKED;
        }
        if (demand.perWeight() <= Math.min(MARGIN * level, 0.8 * top)) {
            return Standing.WITHIN_SHARE;
        }
        return level != Double.POSITIVE_INFINITY && demand.served / demand.member.weight() < 0.97 * level
                ? Standing.BEHIND
                : Standing.OVER_SHARE;
    }

    private void review(long nowMicros, boolean inCut) {
        double kept = Math.exp(
                -Math.min((double) (nowMicros - reviewedAtMicros) / MEMORY_MICROS, askedSinceReview / MEMORY_CALLS));
        rememberedMicros =
                (rememberedMicros + Math.min((double) (nowMicros - reviewedAtMicros), 60 * MEMORY_MICROS)) * kept;
        reviewedAtMicros = nowMicros;
        askedSinceReview = 0;
        servedToOthers *= kept;
        ended *= kept;
        Arrays.setAll(askedByOthers, rank -> askedByOthers[rank] * kept);
        double[] asked = askedByOthers.clone();
        double capacity = servedToOthers;
        for (Iterator<Demand> all = byMember.values().iterator(); all.hasNext(); ) {
            Demand demand = all.next();
            demand.asked *= kept;
            demand.served *= kept;
            if (demand.asked < FORGOTTEN_BELOW) {
                all.remove();
            } else {
                asked[demand.member.rank()] += demand.asked;
                capacity += demand.served;
            }
        }
        // While a backlog drains, the service ends more calls than are admitted, and during a cut it ends fewer than it
        // could. Neither may lower the capacity that shares are worked out from.
        uncutPerMicro = Math.max(ended / rememberedMicros, inCut ? uncutPerMicro : 0);
        capacity = Math.max(capacity, uncutPerMicro * rememberedMicros);
        int lowest = Member.RANKS - 1;
        while (lowest > 0 && asked[lowest] < 1) {
            lowest--;
        }
        for (marginalRank = 0; marginalRank < lowest && asked[marginalRank] <= capacity + 1; marginalRank++) {
            capacity -= asked[marginalRank];
        }
        fill(capacity * (1 - askedByOthers[marginalRank] / Math.max(1, asked[marginalRank])));
    }

    /** Those who ask least get all of it, and the others split the rest by weight. */
    private void fill(double capacity) {
        List<Demand> competitors = byMember.values().stream()
                .filter(demand -> demand.member.rank() == marginalRank)
                .sorted(Comparator.comparingDouble(Demand::perWeight))
                .toList();
        top = competitors.isEmpty()
                ? 0
                : competitors.get(competitors.size() - 1).perWeight();
        double left = capacity;
        double weights =
                competitors.stream().mapToInt(demand -> demand.member.weight()).sum();
        level = Double.POSITIVE_INFINITY;
        for (Demand demand : competitors) {
            if (demand.perWeight() > left / weights + 0.01) {
                level = left / weights;
                return;
            }
            left -= demand.asked;
            weights -= demand.member.weight();
        }
    }
}
