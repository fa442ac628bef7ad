package dev.ratelimit.internal.region;

import dev.ratelimit.internal.config.FeatureReader;
import dev.ratelimit.internal.config.RuleSettings;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.RuleExtension;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Marks a rule that has {@code scope: global}. */
public record GlobalRule() implements RuleExtension {

    /** Reads {@code scope}. {@code shares} is null if no region is configured. */
    public record Reader(@Nullable Shares shares) implements FeatureReader {
        @Override
        public @Nullable GlobalRule read(RuleSettings settings) {
            return settings.choice("scope", Scope.REGION) == Scope.GLOBAL ? new GlobalRule() : null;
        }

        @Override
        public void check(Rule rule, RuleSettings settings) {
            if (!isGlobal(rule)) {
                return;
            }
            if (shares == null) {
                throw settings.invalid(
                        "scope",
                        "A global rule needs a region.",
                        "Set ratelimit.region.name and ratelimit.region.shares.");
            }
            for (Limit limit : rule.allLimits()) {
                for (String region : shares.regions()) {
                    Limit part = shares.fixedPart(limit, region);
                    settings.refuseIf(
                            limit.count() > 0 && (part.count() == 0 || part.burst() == 0),
                            "limit",
                            "'" + limit + "' leaves nothing for the region '" + region + "'.",
                            "Raise it, write it over a longer period, or use scope: region.");
                }
            }
        }
    }

    public static boolean isGlobal(Rule rule) {
        return rule.extension(GlobalRule.class) != null;
    }

    @Override
    public Map<String, Object> describe() {
        return Map.of("scope", "global");
    }
}
