package dev.ratelimit.internal.billing;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Overage;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.RuleExtension;
import dev.ratelimit.internal.rule.Text;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The settings of a rule that has {@code billed: true}.
 *
 * @param ledger the name that its customers are kept under
 * @param namesLedger whether that was written on the rule, and is not the default
 */
public record BilledRule(String ledger, boolean namesLedger) implements RuleExtension.Counting {
    private static final int MAX_LEDGER_CHARS = 256;
    private static final Limit MONTHLY = new Limit(0, 0, 30 * Limit.DAY_MICROS, 1);

    /** {@code ledger} is null for the default. */
    public static BilledRule of(String namespace, String rule, @Nullable String ledger) {
        if (ledger != null && (ledger.length() > MAX_LEDGER_CHARS || !Names.isText(ledger))) {
            throw new InvalidSettingException(
                    Text.quote(ledger) + " is too long, or is not valid text.",
                    "Use up to " + MAX_LEDGER_CHARS + " characters.");
        }
        return new BilledRule(
                ledger == null ? namespace + "/" + rule : ledger.replaceAll(" ?/ ?", "/"), ledger != null);
    }

    public static boolean isBilled(Rule rule) {
        return rule.extension(BilledRule.class) != null;
    }

    public static BilledRule of(Rule rule) {
        return requireNonNull(rule.extension(BilledRule.class));
    }

    /** The allowance is the longest limit, if that is of a day or more. */
    public static @Nullable Limit allowanceAmong(List<Limit> limits) {
        return limits.stream()
                .filter(limit -> limit.periodMicros() >= Limit.DAY_MICROS)
                .max(Comparator.comparingLong(Limit::periodMicros))
                .orElse(null);
    }

    /** For a customer who is counted without a limit, in the periods of the rule's own allowance. */
    public static Limit unlimitedUnder(Rule rule) {
        Limit usual = Stream.concat(Stream.of(rule.limits()), new TreeMap<>(rule.plans()).values().stream())
                .flatMap(limits -> Stream.ofNullable(allowanceAmong(limits)))
                .findFirst()
                .orElse(MONTHLY);
        return new Limit(Limit.UNLIMITED_COUNT, Limit.UNLIMITED_COUNT, usual.periodMicros(), usual.months());
    }

    @Override
    public @Nullable Limit ownAmong(List<Limit> limits) {
        return allowanceAmong(limits);
    }

    /** Limits that block a customer need no allowance, and neither does unlimited. */
    @Override
    public void check(List<Limit> limits) {
        Limit allowance = allowanceAmong(limits);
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
                        "The allowance is the limit with the longest period, which must be a day or more. Put the overage on that one.");
            }
        }
    }

    @Override
    public Map<String, Object> describe() {
        return Map.of("billed", true, "ledger", ledger);
    }
}
