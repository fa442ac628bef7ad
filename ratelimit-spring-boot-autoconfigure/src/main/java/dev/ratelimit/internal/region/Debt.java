package dev.ratelimit.internal.region;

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
record Debt(long amount, long held, long version, long raisedVersion, long untilMicros) {
    static final Debt NONE = new Debt(0, 0, 0, 0, 0);

    Debt holding(long units) {
        return new Debt(amount, units, version, raisedVersion, untilMicros);
    }

    /** Debts by region, as text. Part of the stored format. */
    static String spell(Map<String, Debt> debts) {
        StringJoiner text = new StringJoiner(",");
        debts.forEach((region, debt) -> text.add(region + " " + debt.amount + " " + debt.held + " " + debt.version + " "
                + debt.raisedVersion + " " + debt.untilMicros));
        return text.toString();
    }

    static Map<String, Debt> parse(String text) {
        Map<String, Debt> debts = new TreeMap<>();
        for (String item : StringUtils.tokenizeToStringArray(text, ",")) {
            String[] words = item.split(" ", -1);
            debts.put(
                    words[0],
                    new Debt(
                            Long.parseLong(words[1]),
                            Long.parseLong(words[2]),
                            Long.parseLong(words[3]),
                            Long.parseLong(words[4]),
                            Long.parseLong(words[5])));
        }
        return debts;
    }
}
