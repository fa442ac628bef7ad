package dev.ratelimit.internal.region;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.Stream;

/**
 * What a region tells the others about one subject.
 *
 * @param open whether this region has a reason to keep the subject tracked
 * @param want the share that it would like
 */
record RegionReport(boolean open, long want, Map<String, Loan> offers, Map<String, Loan> loans) {
    /** Reads the lines of a report, by subject. */
    static Map<String, RegionReport> parseAll(Stream<String> lines) {
        Map<String, RegionReport> positions = new LinkedHashMap<>();
        lines.map(line -> line.split(";", -1)).forEach(columns -> {
            boolean open = columns[1].equals("open");
            long want = Long.parseLong(columns[2]);
            positions.put(columns[0], new RegionReport(open, want, Loan.parse(columns[3]), Loan.parse(columns[4])));
        });
        return positions;
    }

    /** Part of the stored format. */
    String line(String subject) {
        return String.join(
                ";", subject, open ? "open" : "", Long.toString(want), Loan.spell(offers), Loan.spell(loans));
    }
}
