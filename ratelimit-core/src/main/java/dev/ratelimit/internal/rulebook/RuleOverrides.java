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
        @Nullable CallerTable<CallerOverride> callers,
        boolean onlyLooser) {

    static RuleOverrides of(
            @Nullable Rule configured,
            Map<String, RuleChange.Setting> settings,
            @Nullable CallerTable<CallerOverride> callers) {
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
        CallerTable.Item<CallerOverride> item = callers == null ? null : callers.find(caller);
        return item == null || (onlyLooser && !isNoStricter(item.value().limit(), rule))
                ? null
                : item.value().limit();
    }

    long endOf(Caller caller) {
        CallerTable.Item<CallerOverride> item = callers == null ? null : callers.find(caller);
        return item == null ? CallerTable.NEVER : item.endsAtMicros();
    }

    /** Says why some caller's override has no effect under the rule, which may have changed since it was set. */
    public static Optional<String> firstMisfit(@Nullable CallerTable<CallerOverride> callers, Rule rule) {
        return (callers == null ? Set.<CallerOverride>of() : callers.values())
                .stream()
                        .flatMap(own -> own.whyIgnored(rule).stream())
                        .findFirst()
                        .map(why ->
                                "An override of rule '" + rule.name() + "' no longer fits it, and is ignored: " + why);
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
