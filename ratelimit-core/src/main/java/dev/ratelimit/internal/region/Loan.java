package dev.ratelimit.internal.region;

import java.util.Arrays;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import org.springframework.util.StringUtils;

/**
 * One side's record of a loan between two regions.
 *
 * @param amount what the borrower may use, until {@code untilMicros}
 * @param held at least the amount: what the borrower may still have in use, and so the lender must not
 * @param version grows with each change that the lender makes
 * @param raisedVersion the lender's last version that raised the amount
 */
record Loan(long amount, long held, long version, long raisedVersion, long untilMicros) {
    static final Loan NONE = new Loan(0, 0, 0, 0, 0);

    Loan holding(long units) {
        return new Loan(amount, units, version, raisedVersion, untilMicros);
    }

    /** Loans by region, as text. Part of the stored format. */
    static String spell(Map<String, Loan> loans) {
        StringJoiner text = new StringJoiner(",");
        loans.forEach((region, loan) -> text.add(region + " " + loan.amount + " " + loan.held + " " + loan.version + " "
                + loan.raisedVersion + " " + loan.untilMicros));
        return text.toString();
    }

    static Map<String, Loan> parse(String text) {
        Map<String, Loan> loans = new TreeMap<>();
        for (String item : StringUtils.tokenizeToStringArray(text, ",")) {
            String[] words = item.split(" ", -1);
            long[] numbers =
                    Arrays.stream(words, 1, 6).mapToLong(Long::parseLong).toArray();
            loans.put(words[0], new Loan(numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]));
        }
        return loans;
    }
}
