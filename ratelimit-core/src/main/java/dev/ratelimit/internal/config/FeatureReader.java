package dev.ratelimit.internal.config;

import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.RuleExtension;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Reads and checks the settings that a feature outside the core has on a rule. */
public interface FeatureReader {

    /** The defaults that the feature changes for a rule that uses it, by the setting's name. */
    default Map<String, String> defaults(RuleSettings settings) {
        return Map.of();
    }

    /** Null if the feature keeps nothing with this rule. It is called before the limits are read. */
    default @Nullable RuleExtension read(RuleSettings settings) {
        return null;
    }

    /** Refuses what doesn't go with the feature. */
    default void check(Rule rule, RuleSettings settings) {}
}
