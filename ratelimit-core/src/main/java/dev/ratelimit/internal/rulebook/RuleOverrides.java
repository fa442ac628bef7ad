package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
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

    /** Keeps only the overrides whose limits the rule can take. The rule may have changed since they were set. */
    RuleOverrides fitting(Rule rule, Consumer<InvalidSettingException> onIgnored) {
        return keeping(mode, text -> {
            try {
                rule.readLimits(text);
                return true;
            } catch (InvalidSettingException e) {
                onIgnored.accept(e);
                return false;
            }
        });
    }

    /** Keeps only the overrides that refuse no call which the rule as configured would allow. */
    RuleOverrides loosening(Rule rule) {
        return keeping(
                mode == Mode.ENFORCE ? null : mode,
                text -> rule.readLimits(text).stream()
                        .allMatch(given -> rule.limits().stream().anyMatch(own -> isNoStricter(given, own))));
    }

    private RuleOverrides keeping(@Nullable Mode keptMode, Predicate<String> isKept) {
        return new RuleOverrides(
                limit != null && isKept.test(limit) ? limit : null,
                keptMode,
                callerLimits.entrySet().stream()
                        .filter(own -> isKept.test(own.getValue()))
                        .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue)),
                blocks);
    }

    private static boolean isNoStricter(Limit given, Limit own) {
        return given.count() > 0
                && given.isConcurrent() == own.isConcurrent()
                && given.burst() >= own.burst()
                && (double) given.count() * own.periodMicros() >= (double) own.count() * given.periodMicros();
    }
}
