package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.rule.Mode;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What an operator has changed about one rule. Limits are text, as in configuration.
 *
 * @param callerLimits by caller digest
 */
public record RuleOverrides(
        @Nullable String limit,
        @Nullable Mode mode,
        Map<String, String> callerLimits,
        @Nullable TimedBlocks blocks) {

    public static final RuleOverrides NONE = new RuleOverrides(null, null, Map.of(), null);
}
