package dev.ratelimit.internal.changes;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.caller.Reveal;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rulebook.RuleChange;
import dev.ratelimit.internal.rulebook.RuleSource;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Says what becomes of each entry when callers are forgotten.
 *
 * <p>Their own entries go, and so do those of keys that have them as a part. In all other entries their name is blanked where
 * it is the author or a word of the reason. An earlier version of a rule that names them in a condition, a plan or a path is dropped
 * whole, since it would mean something else without that setting.
 */
public final class Erasure {

    private static final String BLANK = "***";
    private static final Pattern PATH_OR_CONDITION = Pattern.compile("(?:^|\\s)/|=");

    private final Set<String> digests;
    private final Set<Caller.Value> parts;
    private final Set<String> foldedWords;
    private final int longestWord;
    private final RuleSource configuration;

    public Erasure(Collection<Caller> callers, RuleSource configuration) {
        this.configuration = configuration;
        this.digests = callers.stream().map(Caller::digest).collect(Collectors.toSet());
        this.parts = callers.stream()
                .filter(caller -> caller.parts().size() == 1)
                .map(caller -> caller.parts().get(0))
                .collect(Collectors.toSet());
        this.foldedWords = parts.stream().map(part -> Callers.fold(part.text())).collect(Collectors.toSet());
        this.longestWord = foldedWords.stream().mapToInt(String::length).max().orElse(0);
    }

    public Set<String> digests() {
        return digests;
    }

    /** Gives what replaces the entry, or null if it stays. It throws if a setting that is in force names a caller. */
    @Nullable
    Entry replacementOf(Entry entry, long nowMicros) {
        if (entry.value().isEmpty()) {
            return null;
        }
        return switch (entry.kind()) {
            case Entry.BLOCK, Entry.EXEMPT, Entry.OVERRIDE -> {
                Note note = Note.read(entry.note());
                if (digests.contains(entry.digest()) || isOfOne(note)) {
                    yield Entry.tombstone(entry.name(), nowMicros);
                }
                yield mentionsOne(note)
                        ? Entry.of(
                                entry.name(),
                                entry.endsAtMicros(),
                                entry.value(),
                                blanked(note).stored())
                        : null;
            }
            case Entry.RULE -> {
                RuleHistory history = RuleHistory.of(entry.rule(), entry);
                RuleHistory erased = erased(history, nowMicros);
                yield erased.equals(history) ? null : erased.entry();
            }
            default -> null;
        };
    }

    private boolean isOfOne(Note note) {
        return Reveal.partsOf(note.name()).stream().anyMatch(parts::contains);
    }

    boolean mentionsOne(Note note) {
        return isOfOne(note) || !blanked(note).equals(note);
    }

    private RuleHistory erased(RuleHistory history, long nowMicros) {
        for (RuleChange.Setting setting : history.latest().settingsAfter(nowMicros)) {
            if (namesOne(setting)) {
                throw new InvalidSettingException(
                        "caller: The setting " + setting.name() + " of rule '" + history.rule() + "' names them.",
                        "Change that first, at ratelimitrules/" + history.rule() + ".");
            }
        }
        // If the rule still has the word, it is likely something else, as "api" is in /api/** for a user of that name.
        boolean isWordInUse =
                configuration
                        .merged(
                                history.rule(),
                                history.latest().inForceAt(nowMicros).values())
                        .entrySet()
                        .stream()
                        .anyMatch(setting -> hasWordOfOne(setting.getKey(), setting.getValue()));
        List<RuleChange.Setting> toCome = history.latest().settingsAfter(nowMicros);
        List<RuleHistory.Version> kept = new ArrayList<>();
        for (RuleHistory.Version version : history.versions()) {
            RuleChange change = version.change();
            List<RuleChange.Setting> settings = change.settings().stream()
                    .filter(setting ->
                            !namesOne(setting) && (isWordInUse || toCome.contains(setting) || !hasWordOfOne(setting)))
                    .map(own -> new RuleChange.Setting(
                            own.name(), own.values(), own.endsAtMicros(), own.version(), blanked(own.reason())))
                    .toList();
            // The latest version stays in any case. What it loses has ended.
            if (kept.isEmpty() || settings.size() == change.settings().size()) {
                kept.add(new RuleHistory.Version(
                        new RuleChange(change.version(), change.base(), settings),
                        version.atMicros(),
                        blanked(version.note())));
            }
        }
        return new RuleHistory(history.rule(), kept);
    }

    /** Whether a caller's name is a word of a plan's name, a path or a condition. */
    public boolean hasWordOfOne(RuleChange.Setting setting) {
        return hasWordOfOne(setting.name(), setting.values());
    }

    private boolean hasWordOfOne(String name, List<String> values) {
        return Stream.concat(
                        Stream.of(name.split("\\.", 2)).skip(1),
                        values.stream().filter(PATH_OR_CONDITION.asPredicate()))
                .anyMatch(text -> !blanked(text).equals(text));
    }

    private boolean namesOne(RuleChange.Setting setting) {
        return setting.values().stream()
                .flatMap(value -> Stream.of(value.split("(?<!\\\\)\\|")))
                .anyMatch(this::isConditionOnOne);
    }

    private boolean isConditionOnOne(String text) {
        String[] sides = text.split("=", 2);
        try {
            KeySource source = sides.length == 1 ? KeySource.IP : KeySource.parse(sides[0]);
            return parts.contains(Callers.counted(source, sides[sides.length - 1].strip()));
        } catch (InvalidSettingException e) {
            // It is some other text with an equals sign.
            return false;
        }
    }

    private Note blanked(Note note) {
        boolean isAuthor = parts.contains(new Caller.Value(KeySource.USER.tag(), note.author()));
        return new Note(note.name(), blanked(note.reason()), isAuthor ? BLANK : note.author());
    }

    /** A name may hold any character, so each stretch between two ends of words is looked up. */
    public String blanked(String text) {
        String folded = Callers.fold(text);
        StringBuilder result = new StringBuilder();
        for (int from = 0; from < text.length(); ) {
            int to = isWithinAWord(text, from) ? from : Math.min(text.length(), from + longestWord);
            while (to > from && (isWithinAWord(text, to) || !foldedWords.contains(folded.substring(from, to)))) {
                to--;
            }
            result.append(to > from ? BLANK : text.substring(from, from + 1));
            from = Math.max(to, from + 1);
        }
        return result.toString();
    }

    private static boolean isWithinAWord(String text, int at) {
        return at > 0
                && at < text.length()
                && Character.isLetterOrDigit(text.charAt(at - 1))
                && Character.isLetterOrDigit(text.charAt(at));
    }
}
