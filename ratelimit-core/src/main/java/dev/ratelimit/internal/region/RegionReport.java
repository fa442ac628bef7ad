package dev.ratelimit.internal.region;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.Stream;

/**
 * What a region tells the others about one global bucket.
 *
 * @param open whether this region has a reason to keep the global bucket tracked
 * @param want the share that it would like
 */
record RegionReport(boolean open, long want, Map<String, Loan> offers, Map<String, Loan> loans) {
    /** Reads the lines of a report, by global bucket. */
    static Map<String, RegionReport> parseAll(Stream<String> lines) {
        Map<String, RegionReport> byBucket = new LinkedHashMap<>();
        lines.map(line -> line.split(";", -1)).forEach(columns -> {
            boolean open = columns[1].equals("open");
            long want = Long.parseLong(columns[2]);
            byBucket.put(columns[0], new RegionReport(open, want, Loan.parse(columns[3]), Loan.parse(columns[4])));
        });
        return byBucket;
    }

    /** Part of the stored format. */
    String line(String global) {
        return String.join(";", global, open ? "open" : "", Long.toString(want), Loan.spell(offers), Loan.spell(loans));
    }
}
