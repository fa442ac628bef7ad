package dev.ratelimit.internal.adaptive;

import dev.ratelimit.internal.config.FeatureReader;
import dev.ratelimit.internal.config.RuleSettings;
import dev.ratelimit.internal.rule.Rule;
import java.util.Locale;
import java.util.Map;

/** Refuses the settings that can't go with an adaptive limit. */
public final class AdaptiveReader implements FeatureReader {

    @Override
    public Map<String, String> defaults(RuleSettings settings) {
        boolean isAdaptive =
                settings.items("limit").toString().toLowerCase(Locale.ROOT).contains("adaptive");
        return isAdaptive ? Map.of("key", "global") : Map.of();
    }

    @Override
    public void check(Rule rule, RuleSettings settings) {
        settings.refuseIf(
                rule.plans().values().stream().anyMatch(Rule::isAdaptive),
                "plans",
                "A plan can't have an adaptive limit.",
                "Write limit: adaptive, and favour plans with weights or priorities.");
        if (rule.isAdaptive()) {
            settings.refuseIf(
                    settings.has("key"),
                    "key",
                    "An adaptive rule has one limit for all of a node's callers, so it takes no key.",
                    "Remove it. To share the limit fairly between callers, write fair-by.");
            settings.refuseBeside(
                    "an adaptive limit",
                    rule,
                    "plans",
                    "max-wait",
                    "algorithm",
                    "count",
                    "cost",
                    "costs",
                    "ban",
                    "lease",
                    "reset-on-success",
                    "scope");
            settings.refuseIf(
                    rule.store() != null,
                    "store",
                    "An adaptive limit is each node's own, and stores nothing.",
                    "Remove it.");
        }
    }
}
