package dev.ratelimit.internal.rule;

import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds the allowance among the limits of a billed rule. */
public final class Allowances {

    private static final Limit MONTHLY = new Limit(0, 0, 30 * Limit.DAY_MICROS, 1);

    private Allowances() {}

    /** The longest limit, if that is of a day or more. */
    public static @Nullable Limit among(List<Limit> limits) {
        return limits.stream()
                .filter(limit -> limit.periodMicros() >= Limit.DAY_MICROS)
                .max(Comparator.comparingLong(Limit::periodMicros))
                .orElse(null);
    }

    /** For a customer who is counted without a limit, in the periods of the rule's own allowance. */
    public static Limit unlimitedUnder(Rule rule) {
        Limit usual = Optional.ofNullable(among(rule.limits()))
                .or(() -> new TreeMap<>(rule.plans())
                        .values().stream()
                                .flatMap(limits -> Stream.ofNullable(among(limits)))
                                .findFirst())
                .orElse(MONTHLY);
        return new Limit(Limit.UNLIMITED_COUNT, Limit.UNLIMITED_COUNT, usual.periodMicros(), usual.months());
    }

    /** Limits that block a customer need no allowance, and neither does unlimited. */
    static void check(List<Limit> limits) {
        Limit allowance = among(limits);
        if (allowance == null && !limits.isEmpty() && limits.stream().allMatch(limit -> limit.count() > 0)) {
            throw new InvalidSettingException(
                    "The rule is billed, and " + limits + " has no limit of a day or more to be its allowance.",
                    "Add one, such as 100000/month, or 0/month overage unlimited to charge for every unit.");
        }
        for (Limit other : limits) {
            if (allowance != null && !other.equals(allowance) && other.periodMicros() == allowance.periodMicros()) {
                throw new InvalidSettingException(
                        "Either of '" + allowance + "' and '" + other + "' could be the allowance.", "Keep one.");
            }
            if (!other.equals(allowance) && !other.overage().equals(Overage.NONE)) {
                throw new InvalidSettingException(
                        "'" + other + "' has overage, but is not the allowance.",
                        "Put the overage on the longest limit, which is of a day or more.");
            }
        }
    }
}
