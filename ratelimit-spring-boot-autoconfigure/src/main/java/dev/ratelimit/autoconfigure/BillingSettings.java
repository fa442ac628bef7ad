package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Count;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Scope;
import dev.ratelimit.internal.settings.RuleProperties;
import org.jspecify.annotations.Nullable;

/** Reads {@code billed} and {@code ledger}, and refuses the settings that can't go with them. */
final class BillingSettings {

    private BillingSettings() {}

    private static void refuseIf(boolean holds, String property, String problem, String fix) {
        if (holds) {
            throw Values.invalid(property, "The rule is billed, " + problem, fix);
        }
    }

    /** Null if the rule is not billed. Call it before the limits are read, whose complaints would mislead. */
    static @Nullable BilledRule read(String name, RuleProperties typed, String prefix, Settings settings) {
        String ledger = Values.optional(typed.ledger());
        if (!typed.billed()) {
            if (ledger != null) {
                throw Values.invalid(
                        prefix + "ledger", "Only a billed rule has a ledger.", "Set billed: true, or remove it.");
            }
            return null;
        }
        check(typed, prefix);
        return Values.read(prefix + "ledger", () -> BilledRule.of(settings.namespace(), name, ledger));
    }

    private static void check(RuleProperties typed, String prefix) {
        refuseIf(
                typed.algorithm() != Algorithm.FIXED_WINDOW,
                prefix + "algorithm",
                "so it counts in periods.",
                "Write algorithm: fixed-window.");
        refuseIf(
                typed.resetOnSuccess(),
                prefix + "reset-on-success",
                "and what was served can't be cleared.",
                "Remove it.");
        refuseIf(
                typed.count() == Count.FAILED_LOGINS,
                prefix + "count",
                "and a failed login is nothing that was served.",
                "Guard logins with a rule of their own.");
        refuseIf(
                typed.scope() == Scope.GLOBAL,
                prefix + "scope",
                "and a customer's credit can't be split between regions.",
                "Remove it, and give all regions one store for this rule.");
        refuseIf(
                Values.optional(typed.fairBy()) != null || typed.priorities() != null,
                prefix + (typed.priorities() == null ? "fair-by" : "priorities"),
                "and an allowance is not shared out.",
                "Move this to a rule of its own.");
    }

    static void check(Rule rule, String prefix, Settings settings) {
        refuseIf(!rule.lease().isZero(), prefix + "lease", "and a lease is not exact.", "Remove it.");
        refuseIf(
                rule.key().size() > 1
                        || rule.key().get(0).sources().size() > 1
                        || rule.onlySource().type() == KeySource.Type.GLOBAL,
                prefix + "key",
                "so its key is the customer, which " + rule.key() + " doesn't name.",
                "Give one source, such as claim:org or user.");
        refuseIf(
                rule.store() == null && settings.typed().store() == RateLimitProperties.StoreChoice.AUTO,
                prefix + "store",
                "and its store is auto, which would change with the application's other settings.",
                "Write store: postgres, redis or memory on the rule, or set ratelimit.store.");
    }
}
