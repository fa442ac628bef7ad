package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.config.FeatureReader;
import dev.ratelimit.internal.config.RuleSettings;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import java.time.Duration;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Reads {@code billed} and {@code ledger}, and refuses the settings that can't go with them.
 *
 * @param isStoreNamed whether the global store is anything but {@code auto}
 */
public record BillingReader(String namespace, boolean isStoreNamed) implements FeatureReader {

    private static void refuseIf(RuleSettings settings, boolean holds, String name, String problem, String fix) {
        settings.refuseIf(holds, name, "The rule is billed, " + problem, fix);
    }

    @Override
    public Map<String, String> defaults(RuleSettings settings) {
        return settings.is("billed", "true") ? Map.of("missing-key", "refuse") : Map.of();
    }

    /** These checks come before the limits are read, whose complaints would mislead. */
    @Override
    public @Nullable BilledRule read(RuleSettings settings) {
        String ledger = settings.text("ledger");
        if (!settings.is("billed", "true")) {
            settings.refuseIf(
                    ledger != null, "ledger", "Only a billed rule has a ledger.", "Set billed: true, or remove it.");
            return null;
        }
        refuseIf(
                settings,
                !settings.is("algorithm", "fixed-window"),
                "algorithm",
                "so it must count in fixed billing periods.",
                "Write algorithm: fixed-window.");
        refuseIf(
                settings,
                settings.is("reset-on-success", "true"),
                "reset-on-success",
                "and what was served can't be cleared.",
                "Remove it.");
        refuseIf(
                settings,
                settings.is("count", "failed-logins"),
                "count",
                "and a failed login can't be billed.",
                "Guard logins with a rule of their own.");
        refuseIf(
                settings,
                settings.is("scope", "global"),
                "scope",
                "and a customer's credit can't be split between regions.",
                "Remove it, and give all regions one store for this rule.");
        refuseIf(
                settings,
                !settings.duration("lease", Duration.ofMinutes(1)).isZero(),
                "lease",
                "and a lease is not exact.",
                "Remove it.");
        boolean hasPriorities = !settings.namesUnder("priorities").isEmpty();
        refuseIf(
                settings,
                hasPriorities || settings.text("fair-by") != null,
                hasPriorities ? "priorities" : "fair-by",
                "and a customer's allowance can't be divided by fair-by or priorities.",
                "Move this to a rule of its own.");
        return settings.read("ledger", () -> BilledRule.of(namespace, settings.rule(), ledger));
    }

    @Override
    public void check(Rule rule, RuleSettings settings) {
        if (BilledRule.isBilled(rule)) {
            refuseIf(
                    settings,
                    rule.key().size() > 1
                            || rule.key().get(0).sources().size() > 1
                            || rule.onlySource().type() == KeySource.Type.GLOBAL,
                    "key",
                    "so its key is the customer, which " + rule.key() + " doesn't name.",
                    "Give one source, such as claim:org or user.");
            refuseIf(
                    settings,
                    rule.store() == null && !isStoreNamed,
                    "store",
                    "and its store is auto, which would change with the application's other settings.",
                    "Write store: postgres, redis or memory on the rule, or set ratelimit.store.");
        }
    }
}
