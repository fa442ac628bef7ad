package dev.ratelimit.internal.changes;

import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.CallerTable;
import dev.ratelimit.internal.rulebook.RuleChange;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.OverrideStore;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the set of changes in step with the overrides of format 1, for an upgrade from the first release.
 *
 * <p>Whenever format 1 has a new version, what differs from its last one is imported. So what the first release stored goes on
 * holding, and so does what its nodes write during a rolling upgrade. In the other direction, a change is copied to format 1
 * while such nodes run, and whenever format 1 has an earlier state of it. Format 1 is never emptied, since its nodes may come back.
 */
final class FormatOne {

    /** The entry whose value is the version that was last imported, and whose note has a digest of each of its items. */
    static final String IMPORTED = "format-1";

    /** A node of the first release can take so many overrides for callers, with the blocks and exemptions. */
    static final int CAPACITY = 1_000;

    private static final String AUTHOR = "a node of the first release";
    private static final String ORDER = "order * ";
    private static final List<String> SETTINGS = List.of(RuleChange.LIMIT, RuleChange.MODE);
    private static final Pattern FORM = Pattern.compile("order \\* \\S+|limit \\S+ \\S+|(?:limit|mode) \\S+");

    /**
     * One override in a form that both formats can be brought to.
     *
     * @param key a caller's entry's name, or the setting and the rule
     */
    private record Item(String key, String body, String name, String reason, long endsAtMillis) {

        boolean isOfRule() {
            return SETTINGS.contains(Entry.kindOf(key)) && key.indexOf(' ') == key.lastIndexOf(' ');
        }

        String entryName() {
            return isOfRule() ? Entry.nameOfRule(key.split(" ", 2)[1]) : key;
        }

        /** Its name in format 1, where a caller's block and exemption have one place. */
        String place() {
            return SETTINGS.contains(Entry.kindOf(key)) ? key : ORDER + key.split(" ", 2)[1];
        }

        long endsAtMicros() {
            return endsAtMillis == 0 ? CallerTable.NEVER : endsAtMillis * 1000;
        }

        String digest() {
            return Digests.of(Note.join(List.of(body, name, reason)) + endsAtMillis, Digests.BUCKET_CHARS);
        }

        static Item absent(String key) {
            return new Item(key, "", "", "", 0);
        }
    }

    private final OverrideStore store;
    private final ChangeLog log;
    private final Rulebook rulebook;
    private OverrideStore.Contents lastRead = new OverrideStore.Contents("", Map.of());

    FormatOne(OverrideStore store, ChangeLog log, Rulebook rulebook) {
        this.store = store;
        this.log = log;
        this.rulebook = rulebook;
    }

    /** As it was last read. */
    String version() {
        return lastRead.version();
    }

    /** How many overrides for callers it had when it was last read. */
    int callers() {
        return (int) lastRead.byName().keySet().stream()
                .filter(name -> name.indexOf(' ') != name.lastIndexOf(' '))
                .count();
    }

    /** The place of the note on an override. */
    private static String notePlace(String place) {
        return "note #" + place.replace(' ', '/');
    }

    private Map<String, Item> items() {
        Map<String, Item> items = new HashMap<>();
        lastRead.byName().forEach((place, value) -> {
            if (FORM.matcher(place).matches()) {
                Item item = itemAt(place, value);
                items.put(item.key(), item);
            }
        });
        return items;
    }

    private Item itemAt(String place, OverrideStore.Value value) {
        if (place.startsWith(ORDER)) {
            // The action, the prefix's bits, the note, and then the sources.
            String[] words = value.text().split(" ", 4);
            Note note = Note.read(words[2]);
            return new Item(
                    Entry.nameOf(AccessEntry.Action.valueOf(words[0]), place.substring(ORDER.length())),
                    words[1] + (words.length > 3 ? " " + words[3] : ""),
                    note.name(),
                    note.reason(),
                    value.endsAtMillis());
        }
        OverrideStore.Value noted = lastRead.byName().get(notePlace(place));
        Note note = noted == null ? Note.NONE : Note.read(noted.text());
        String body = place.startsWith(RuleChange.MODE) ? value.text().toLowerCase(Locale.ROOT) : value.text();
        return new Item(place, body, note.name(), note.reason(), value.endsAtMillis());
    }

    /** What the set has under the key of the given item. */
    private static Item inSet(Item like, ChangeLog.Found found) {
        Entry entry = found.get(like.entryName());
        if (entry != null && !like.isOfRule()) {
            Note note = Note.read(entry.note());
            return new Item(like.key(), entry.body(), note.name(), note.reason(), millis(entry.endsAtMicros()));
        }
        RuleChange.Setting setting = entry == null
                ? null
                : RuleHistory.changeOf(entry.value())
                        .inForceAt(found.nowMicros())
                        .get(Entry.kindOf(like.key()));
        return setting == null
                ? Item.absent(like.key())
                : new Item(like.key(), setting.text(), "", setting.reason(), millis(setting.endsAtMicros()));
    }

    private static long millis(long endsAtMicros) {
        return endsAtMicros == CallerTable.NEVER ? 0 : endsAtMicros / 1000;
    }

    /** Reads format 1, and imports what has changed. {@code knownVersion} is the last import that this node knows of. */
    void importChanges(String knownVersion) {
        lastRead = store.readOverrides();
        if (lastRead.version().equals(knownVersion)) {
            return;
        }
        Entry last = log.find(List.of(IMPORTED)).get(IMPORTED);
        // Read after the record, so that this node can't put an older state over another node's import.
        lastRead = store.readOverrides();
        if (lastRead.version().equals(last == null ? "" : last.value())) {
            return;
        }
        Map<String, String> before = new HashMap<>();
        List<String> pairs = last == null ? List.of() : Note.split(last.note());
        for (int i = 0; i + 1 < pairs.size(); i += 2) {
            before.put(pairs.get(i), pairs.get(i + 1));
        }
        Map<String, Item> now = items();
        List<Item> changed = Stream.concat(
                        now.values().stream().filter(item -> !item.digest().equals(before.get(item.key()))),
                        // A block and an exemption take each other's place there, which lifts neither.
                        before.keySet().stream()
                                .map(Item::absent)
                                .filter(gone -> !lastRead.byName().containsKey(gone.place())))
                .toList();
        String record = Note.join(now.values().stream()
                .flatMap(item -> Stream.of(item.key(), item.digest()))
                .toList());
        log.update(
                Stream.concat(Stream.of(IMPORTED), changed.stream().map(Item::entryName))
                        .distinct()
                        .toList(),
                found -> {
                    if (!Objects.equals(last, found.get(IMPORTED))) {
                        return List.of();
                    }
                    Map<String, Entry> written = new HashMap<>();
                    changed.forEach(item -> importItem(item, before.get(item.key()), found, written));
                    written.put(
                            IMPORTED,
                            lastRead.version().isEmpty()
                                    ? Entry.tombstone(IMPORTED, found.nowMicros())
                                    : Entry.of(IMPORTED, CallerTable.NEVER, lastRead.version(), record));
                    return written.values();
                });
    }

    private void importItem(
            Item item, @Nullable String digestBefore, ChangeLog.Found found, Map<String, Entry> written) {
        String own = inSet(item, found).digest();
        boolean isGone = item.body().isEmpty();
        long now = found.nowMicros();
        // A removal takes only what was imported, and not what has been put in its place since.
        if (isGone ? !own.equals(digestBefore) : own.equals(item.digest()) || item.endsAtMicros() <= now) {
            return;
        }
        String name = item.entryName();
        Note note = new Note(item.name(), item.reason(), AUTHOR);
        if (item.isOfRule()) {
            String[] words = item.key().split(" ", 2);
            Map<String, @Nullable List<String>> setting = new HashMap<>();
            setting.put(words[0], isGone ? null : List.of(item.body()));
            RuleChange.Base base = rulebook.source().rules().containsKey(words[1])
                    ? RuleChange.Base.CONFIGURATION
                    : RuleChange.Base.ANNOTATION;
            RuleHistory history = RuleHistory.of(words[1], written.getOrDefault(name, found.get(name)));
            written.put(
                    name,
                    history.edited(RuleHistory.Edit.replacing(setting, any -> item.endsAtMicros()), base, note, now)
                            .entry());
        } else {
            String value = Entry.callerValue(CallerTable.NO_HINT, item.body());
            written.put(
                    name,
                    isGone ? Entry.tombstone(name, now) : Entry.of(name, item.endsAtMicros(), value, note.stored()));
        }
    }

    private static Stream<Item> itemsOfEntry(String name) {
        return Entry.kindOf(name).equals(Entry.RULE)
                ? SETTINGS.stream().map(setting -> Item.absent(setting + " " + name.split(" ", 2)[1]))
                : Stream.of(Item.absent(name));
    }

    /** Names the entries whose copy here is of a forgotten caller or mentions one. It may have ended before any import. */
    List<String> entriesFor(Erasure erasure) {
        return items().values().stream()
                .filter(item -> erasure.digests()
                                .contains(item.key().substring(item.key().lastIndexOf(' ') + 1))
                        || erasure.mentionsOne(new Note(item.name(), item.reason(), "")))
                .map(Item::entryName)
                .toList();
    }

    /** How many of the entries, which are callers', have no place in format 1 yet. */
    long missing(List<String> names) {
        return names.stream()
                .filter(name -> !lastRead.byName().containsKey(Item.absent(name).place()))
                .count();
    }

    /** Copies the present state of these entries. Unless {@code all} is set, it adds nothing that format 1 lacks. */
    void copy(List<String> names, boolean all) {
        List<Item> wanted = names.stream()
                .flatMap(FormatOne::itemsOfEntry)
                .filter(item -> all || lastRead.byName().containsKey(item.place()))
                .flatMap(item -> item.place().startsWith(ORDER)
                        // The block comes last, so that it gets the place if there are both.
                        ? Stream.of(AccessEntry.Action.EXEMPT, AccessEntry.Action.BLOCK)
                                .map(action -> Item.absent(
                                        Entry.nameOf(action, item.place().substring(ORDER.length()))))
                        : Stream.of(item))
                .distinct()
                .toList();
        ChangeLog.Found found =
                log.find(wanted.stream().map(Item::entryName).distinct().toList());
        Map<String, OverrideStore.Value> values = new HashMap<>();
        wanted.stream()
                .map(item -> inSet(item, found))
                .filter(item -> !item.body().isEmpty())
                .forEach(item -> spell(item, values));
        List<String> removed = wanted.stream()
                .flatMap(item -> Stream.of(item.place(), notePlace(item.place())))
                .filter(place -> lastRead.byName().containsKey(place) && !values.containsKey(place))
                .distinct()
                .toList();
        if (!values.isEmpty() || !removed.isEmpty()) {
            store.writeOverrides(values, removed);
            importChanges(lastRead.version());
        }
    }

    private static void spell(Item item, Map<String, OverrideStore.Value> values) {
        String note = Note.join(List.of(item.name(), item.reason()));
        String kind = Entry.kindOf(item.key());
        String text = kind.equals(RuleChange.MODE) ? item.body().toUpperCase(Locale.ROOT) : item.body();
        if (item.place().startsWith(ORDER)) {
            String[] shape = item.body().split(" ", 2);
            text = kind.toUpperCase(Locale.ROOT) + " " + shape[0] + " " + note
                    + (shape.length > 1 ? " " + shape[1] : "");
        } else if (!note.equals(",")) {
            values.put(notePlace(item.place()), new OverrideStore.Value(note, item.endsAtMillis()));
        }
        values.put(item.place(), new OverrideStore.Value(text, item.endsAtMillis()));
    }
}
