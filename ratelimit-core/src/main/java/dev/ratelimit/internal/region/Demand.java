package dev.ratelimit.internal.region;

import static java.util.Objects.requireNonNull;

import java.math.RoundingMode;
import java.util.Map;
import java.util.OptionalLong;
import java.util.TreeMap;

/** Where shares should go. Only fairness depends on this; {@link LoanBook} keeps the sum. */
final class Demand {
    private Demand() {}

    /**
     * The share that this region asks for. It is the whole limit if the caller is near their share, and otherwise their
     * use plus some room.
     */
    static long want(GlobalBucket global, boolean nearShare, long share, long spent, OptionalLong demandPerPeriod) {
        if (nearShare) {
            return global.whole().count();
        }
        if (demandPerPeriod.isEmpty()) {
            return global.fixed();
        }
        // One request in a short interval looks like a great many a day, so the rate alone borrows nothing new.
        long forRate = Math.min(Math.max(share, global.fixed()), demandPerPeriod.getAsLong() * 3 / 2);
        return Math.min(global.whole().count(), Math.max(forRate, spent + Math.max(global.floor(), spent / 8)));
    }

    /** Divides this region's surplus among the others by what they lack. A silent region wants its fixed share. */
    static Map<String, Long> amountsToLend(GlobalBucket global, Shares shares, Map<String, Long> wants) {
        Map<String, Long> lacking = new TreeMap<>();
        for (String region : shares.regions()) {
            long fixed = shares.fixedPart(global.whole(), region).count();
            lacking.put(region, wants.getOrDefault(region, fixed) - fixed);
        }
        long lacked =
                lacking.values().stream().mapToLong(units -> Math.max(0, units)).sum();
        long spare = lacking.values().stream()
                .mapToLong(units -> Math.max(0, -units))
                .sum();
        long ownSpare = Math.max(0, -requireNonNull(lacking.remove(shares.home())));
        lacking.replaceAll((region, units) ->
                units <= 0 ? 0 : GlobalBucket.scale(ownSpare, units, Math.max(lacked, spare), RoundingMode.FLOOR));
        return lacking;
    }
}
