package dev.ratelimit.internal.region;

import dev.ratelimit.internal.rule.Limit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;

/**
 * The result of a round, which the node that ran it leaves for the rest of its region.
 *
 * @param silent the regions with no fresh report
 * @param disagreeing the weights of each region that has others than ours
 * @param terms by global bucket, with the end of the loans counted from the round
 */
record Summary(List<String> silent, Map<String, String> disagreeing, Map<String, RegionStore.Terms> terms) {
    static Summary parse(String text) {
        List<String> silent = new ArrayList<>();
        Map<String, String> disagreeing = new TreeMap<>();
        Map<String, RegionStore.Terms> terms = new HashMap<>();
        text.lines().map(line -> line.split(";", -1)).forEach(columns -> {
            switch (columns[0]) {
                case "silent" -> silent.add(columns[1]);
                case "disagreeing" -> disagreeing.put(columns[1], columns[2]);
                case "share" -> {
                    Limit own = size(columns[2], columns[3]);
                    Limit lent = size(columns[4], columns[5]);
                    terms.put(columns[1], new RegionStore.Terms(own, lent, Long.parseLong(columns[6])));
                }
                default -> {}
            }
        });
        return new Summary(silent, disagreeing, terms);
    }

    private static Limit size(String count, String burst) {
        return new Limit(Long.parseLong(count), Long.parseLong(burst), 0, 0);
    }

    /** Part of the stored format. */
    String text() {
        StringJoiner lines = new StringJoiner("\n").add("summary");
        silent.forEach(region -> lines.add("silent;" + region));
        disagreeing.forEach((region, weights) -> lines.add("disagreeing;" + region + ";" + weights));
        terms.forEach((global, share) -> lines.add("share;" + global + ";"
                + share.own().count() + ";" + share.own().burst() + ";"
                + share.lent().count() + ";" + share.lent().burst() + ";" + share.loansEndMicros()));
        return lines.toString();
    }
}
