package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What operators have changed about one rule, as far as its budgets must know it.
 *
 * @param configured the rule without any change; null if a change has made it
 * @param limit the rule's changed limit, if any
 * @param callers the callers' own limits, as text
 * @param onlyLooser whether a caller's own limit holds only if it is no stricter than the rule's
 */
public record RuleOverrides(
        @Nullable Rule configured,
        RuleChange.@Nullable Setting limit,
        @Nullable Mode mode,
        @Nullable CallerTable<String> callers,
        boolean onlyLooser) {

    static RuleOverrides of(
            @Nullable Rule configured,
            Map<String, RuleChange.Setting> settings,
            @Nullable CallerTable<String> callers) {
        RuleChange.Setting mode = settings.get(RuleChange.MODE);
        return new RuleOverrides(
                configured,
                settings.get(RuleChange.LIMIT),
                mode == null || mode.values().isEmpty() ? null : modeOf(mode.text()),
                callers,
                false);
    }

    public static Mode modeOf(String text) {
        return Text.constant(Mode.class, text)
                .orElseThrow(() -> new InvalidSettingException(
                        "mode: " + Text.quote(text) + " is not a mode.", "Use enforce, shadow or disabled."));
    }

    /** Checks the changes of a rule that has no settings to read again. */
    static void checkOnlyLimitAndMode(Rule rule, Map<String, RuleChange.Setting> settings) {
        settings.forEach((name, setting) -> {
            switch (name) {
                case RuleChange.LIMIT -> InvalidSettingException.at(name, () -> rule.readLimits(setting.text()));
                case RuleChange.MODE -> modeOf(setting.text());
                default ->
                    throw new InvalidSettingException(
                            Text.quote(name) + ": Rule '" + rule.name()
                                    + "' is an annotation's own, and has only a limit and a mode.",
                            "Have the annotation name a rule of the configuration.");
            }
        });
    }

    public boolean hasCallers() {
        return callers != null && callers.size() > 0;
    }

    /** Keeps only what refuses no call that the given rule would allow. */
    RuleOverrides loosening(Rule rule) {
        return new RuleOverrides(
                rule,
                limit != null && isNoStricter(limit.text(), rule) ? limit : null,
                mode == Mode.ENFORCE ? null : mode,
                callers,
                true);
    }

    /** The caller's own limits, which the rule may no longer be able to take. */
    @Nullable
    String limitOf(Caller caller, Rule rule) {
        CallerTable.Item<String> item = callers == null ? null : callers.find(caller);
        return item == null || (onlyLooser && !isNoStricter(item.value(), rule)) ? null : item.value();
    }

    long endOf(Caller caller) {
        CallerTable.Item<String> item = callers == null ? null : callers.find(caller);
        return item == null ? CallerTable.NEVER : item.endsAtMicros();
    }

    /** What is wrong with the first of the callers' limits that the rule can't take. It may have changed since they were set. */
    Optional<String> firstMisfit(Rule rule) {
        for (String text : callers == null ? Set.<String>of() : callers.values()) {
            try {
                rule.readLimits(text);
            } catch (InvalidSettingException e) {
                return Optional.ofNullable(e.getMessage());
            }
        }
        return Optional.empty();
    }

    private static boolean isNoStricter(String text, Rule rule) {
        try {
            return rule.readLimits(text).stream()
                    .allMatch(given -> rule.limits().stream().anyMatch(own -> isNoStricter(given, own)));
        } catch (InvalidSettingException e) {
            return false;
        }
    }

    private static boolean isNoStricter(Limit given, Limit own) {
        return given.count() > 0
                && given.isConcurrent() == own.isConcurrent()
                && given.burst() >= own.burst()
                && (double) given.count() * own.periodMicros() >= (double) own.count() * given.periodMicros();
    }
}
