package dev.ratelimit.internal.changes;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rulebook.CallerTable;
import dev.ratelimit.internal.rulebook.RuleChange;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.LongUnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The last versions of one rule's changes, with the latest first. Its entry has that one as its value, and all of them as its
 * note. All times are on the store's clock.
 */
public record RuleHistory(String rule, List<Version> versions) {

    private static final int MAX_VERSIONS = 50;
    private static final int MAX_STORED_CHARS = 32_000;
    /** How long the history outlasts the last setting. */
    private static final long KEEP_MICROS = 30 * Limit.DAY_MICROS;

    public record Version(RuleChange change, long atMicros, Note note) {}

    /** Makes the settings of the next version. */
    @FunctionalInterface
    public interface Edit {
        List<RuleChange.Setting> next(RuleHistory history, Note note, long nowMicros);

        /** Sets each setting to its values, or takes its change back if they are null. */
        static Edit of(Map<String, @Nullable List<String>> settings, @Nullable Duration lifetime) {
            return (history, note, now) -> history.with(settings, Changes.endOf(lifetime, now), note, now);
        }

        /** A setting that had an end lasts as long again as it had left then. Version 0 is the configuration. */
        static Edit restoring(long version) {
            return (history, note, now) -> version == 0
                    ? List.of()
                    : history.versions.stream()
                            .filter(old -> old.change().version() == version)
                            .map(old ->
                                    old.change().shifted(now - old.atMicros()).settings())
                            .findFirst()
                            .orElseThrow(() -> new InvalidSettingException(
                                    "restore: Rule '" + history.rule + "' has no version " + version + ".",
                                    "Give one of "
                                            + history.versions.stream()
                                                    .map(old -> old.change().version())
                                                    .toList()
                                            + ", or 0 for the configuration."));
        }

        /**
         * As {@link #of}, but nothing that was changed earlier comes back when this ends. That is how an override has always
         * behaved.
         */
        static Edit replacing(Map<String, @Nullable List<String>> settings, LongUnaryOperator endsAtMicros) {
            return (history, note, now) -> {
                List<RuleChange.Setting> next = history.with(settings, endsAtMicros.applyAsLong(now), note, now);
                // A rule that a change has made has nothing else to fall back to.
                return history.latest().base() == RuleChange.Base.NONE
                        ? next
                        : next.stream()
                                .filter(own -> !settings.containsKey(own.name())
                                        || own.version() > history.latest().version())
                                .toList();
            };
        }
    }

    /** It is version 0 if there is none. */
    public RuleChange latest() {
        return versions.isEmpty()
                ? new RuleChange(0, RuleChange.Base.CONFIGURATION, List.of())
                : versions.get(0).change();
    }

    /** An earlier setting stays if it outlasts the new one, so that it comes back then. */
    private List<RuleChange.Setting> with(
            Map<String, @Nullable List<String>> settings, long endsAtMicros, Note note, long nowMicros) {
        List<RuleChange.Setting> next = new ArrayList<>(latest().settingsAfter(nowMicros));
        settings.forEach((name, values) -> {
            String spelled = next.stream()
                    .map(RuleChange.Setting::name)
                    .filter(name::equalsIgnoreCase)
                    .findFirst()
                    .orElse(name);
            int place = IntStream.range(0, next.size())
                    .filter(i -> next.get(i).name().equals(spelled))
                    .findFirst()
                    .orElse(next.size());
            next.removeIf(old -> values == null
                    ? old.name().equals(spelled) || old.name().startsWith(name + ".")
                    : old.name().equals(spelled) && old.endsAtMicros() <= endsAtMicros);
            if (values != null) {
                boolean isOverride = name.equals(RuleChange.LIMIT) || name.equals(RuleChange.MODE);
                boolean hides = next.stream().anyMatch(old -> old.name().equals(spelled));
                // A plan keeps its place, since the order of plans can matter.
                next.add(
                        hides ? next.size() : place,
                        new RuleChange.Setting(
                                spelled,
                                values,
                                endsAtMicros,
                                latest().version() + 1,
                                isOverride ? note.reason() : ""));
            }
        });
        return next;
    }

    RuleHistory edited(Edit edit, RuleChange.Base base, Note note, long nowMicros) {
        List<RuleChange.Setting> settings = edit.next(this, note, nowMicros);
        RuleChange next = new RuleChange(
                latest().version() + 1, base, base == RuleChange.Base.NONE ? endingWithTheRule(settings) : settings);
        if (stored(next).length() > MAX_STORED_CHARS) {
            throw new InvalidSettingException(
                    "settings: The changes of rule '" + rule + "' would take over " + MAX_STORED_CHARS + " characters.",
                    "Take some back. To exempt many callers, use ratelimitcallers.");
        }
        return new RuleHistory(
                rule,
                Stream.concat(Stream.of(new Version(next, nowMicros, note)), versions.stream())
                        .limit(MAX_VERSIONS)
                        .toList());
    }

    /**
     * A rule that was made for a while ends as a whole, unless all its settings are given again. Otherwise its limit could
     * outlast the conditions that said whom it is for.
     */
    private List<RuleChange.Setting> endingWithTheRule(List<RuleChange.Setting> settings) {
        long end = lastEnds(latest().settings()).getOrDefault(RuleChange.LIMIT, CallerTable.NEVER);
        return lastEnds(settings).containsValue(end)
                ? settings.stream()
                        .map(own -> own.endingAt(Math.min(own.endsAtMicros(), end)))
                        .toList()
                : settings;
    }

    private static Map<String, Long> lastEnds(List<RuleChange.Setting> settings) {
        return settings.stream()
                .collect(Collectors.toMap(RuleChange.Setting::name, RuleChange.Setting::endsAtMicros, Math::max));
    }

    Entry entry() {
        long lastEnd = latest().settings().stream()
                .mapToLong(RuleChange.Setting::endsAtMicros)
                .reduce(versions.get(0).atMicros(), Math::max);
        return Entry.of(
                Entry.nameOfRule(rule),
                lastEnd == CallerTable.NEVER ? lastEnd : lastEnd + KEEP_MICROS,
                stored(latest()),
                versions.stream()
                        .map(each -> each.atMicros() + " " + each.note().stored() + " " + stored(each.change()))
                        .collect(Collectors.joining(";")));
    }

    static RuleHistory of(String rule, @Nullable Entry entry) {
        return new RuleHistory(
                rule,
                entry == null
                        ? List.of()
                        : Stream.of(entry.note().split(";", -1))
                                .map(version -> version.split(" ", 3))
                                .map(words ->
                                        new Version(changeOf(words[2]), Long.parseLong(words[0]), Note.read(words[1])))
                                .toList());
    }

    /** Part of the stored format. */
    private static String stored(RuleChange change) {
        StringBuilder text = new StringBuilder(change.version() + " " + change.base());
        for (RuleChange.Setting setting : change.settings()) {
            List<String> texts = new ArrayList<>(List.of(
                    setting.name(),
                    Long.toString(setting.endsAtMicros()),
                    Long.toString(setting.version()),
                    setting.reason()));
            texts.addAll(setting.values());
            text.append(' ').append(Note.join(texts));
        }
        return text.toString();
    }

    static RuleChange changeOf(String stored) {
        String[] words = stored.split(" ", -1);
        return new RuleChange(
                Long.parseLong(words[0]),
                RuleChange.Base.valueOf(words[1]),
                Stream.of(words)
                        .skip(2)
                        .map(Note::split)
                        .map(texts -> new RuleChange.Setting(
                                texts.get(0),
                                texts.subList(4, texts.size()),
                                Long.parseLong(texts.get(1)),
                                Long.parseLong(texts.get(2)),
                                texts.get(3)))
                        .toList());
    }
}
