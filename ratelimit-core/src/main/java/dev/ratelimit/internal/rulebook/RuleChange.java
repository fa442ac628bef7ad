package dev.ratelimit.internal.rulebook;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;

/**
 * One version of all that operators have changed about a rule.
 *
 * @param settings in the order in which they were made. A later one hides an earlier one of its name until it ends.
 */
public record RuleChange(long version, Base base, List<Setting> settings) {

    public static final String LIMIT = "limit";
    public static final String MODE = "mode";

    /** What the rule was when it was changed. Part of the stored format. */
    public enum Base {
        CONFIGURATION,
        /** Not every node need have it. */
        ANNOTATION,
        /** The change makes the rule. */
        NONE
    }

    /**
     * One changed setting.
     *
     * @param name as in the YAML, such as {@code max-wait} or {@code plans.pro}
     * @param version the one that set it
     * @param reason kept for {@code limit} and {@code mode}, which are also shown as overrides
     */
    public record Setting(String name, List<String> values, long endsAtMicros, long version, String reason) {

        public String text() {
            return String.join(", ", values);
        }

        public boolean isPlan() {
            return name.startsWith("plans.");
        }

        public Setting endingAt(long micros) {
            return new Setting(name, values, micros, version, reason);
        }

        /** The values may be secrets. */
        @Override
        public String toString() {
            return name;
        }
    }

    /** Those that have not ended, hidden or not. */
    public List<Setting> settingsAfter(long micros) {
        return settings.stream()
                .filter(setting -> setting.endsAtMicros() > micros)
                .toList();
    }

    /** By name. */
    public Map<String, Setting> inForceAt(long micros) {
        Map<String, Setting> inForce = new LinkedHashMap<>();
        settingsAfter(micros).forEach(setting -> inForce.put(setting.name(), setting));
        return inForce;
    }

    /** When its settings end, of those that do. */
    public LongStream endsAfter(long micros) {
        return settings.stream()
                .mapToLong(Setting::endsAtMicros)
                .filter(end -> end > micros && end != CallerTable.NEVER)
                .distinct()
                .sorted();
    }

    /** With all ends later by so much. */
    public RuleChange shifted(long micros) {
        return new RuleChange(
                version,
                base,
                settings.stream()
                        .map(own -> own.endsAtMicros() == CallerTable.NEVER
                                ? own
                                : own.endingAt(own.endsAtMicros() + micros))
                        .toList());
    }
}
