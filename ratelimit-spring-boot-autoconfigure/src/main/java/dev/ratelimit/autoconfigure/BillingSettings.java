package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Count;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Scope;
import dev.ratelimit.internal.settings.RuleProperties;

/** Refuses the settings that can't go with {@code billed}. */
final class BillingSettings {

    private BillingSettings() {}

    private static void refuseIf(boolean holds, String property, String problem, String fix) {
        if (holds) {
            throw Values.invalid(property, "The rule is billed, " + problem, fix);
        }
    }

    /** Before the limits are read, whose complaints would mislead. */
    static void check(RuleProperties typed, String prefix) {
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

    static void check(Rule rule, String prefix) {
        refuseIf(!rule.lease().isZero(), prefix + "lease", "and a lease is not exact.", "Remove it.");
        refuseIf(
                rule.key().size() > 1
                        || rule.key().get(0).sources().size() > 1
                        || rule.customerSource().type() == KeySource.Type.GLOBAL,
                prefix + "key",
                "so its key is the customer, which " + rule.key() + " doesn't name.",
                "Give one source, such as claim:org or user.");
    }
}
