package dev.ratelimit.internal.changes;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rulebook.CallerTable;
import dev.ratelimit.internal.store.ChangeStore;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Function;
import java.util.function.ObjLongConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The versioned set of entries in a {@link ChangeStore}. It keeps no state of its own.
 *
 * <p>An entry is stored under its name. It also has a line in the order of sequence numbers, so that a node can read only what
 * is newer than its own number, and if it ends, a line in the order of ends, so that it can be trimmed. A write is worked out
 * here from what was read, and is stored only if the head has not changed meanwhile.
 *
 * <p>A number alone can't tell a node that the store has gone back in a failover and then moved on. So each head has a random
 * <em>mark</em>, which the next write keeps as a tombstone. A node reads on only if the store still has the mark at which it
 * stopped, and otherwise reads everything. A mark is trimmed before anything that was written after it, so the same test finds a
 * node that has missed a tombstone.
 */
public record ChangeLog(ChangeStore store) {

    /** So many entries take Redis a few milliseconds, which decisions must wait for. */
    public static final int ENTRIES_PER_WRITE = 500;

    static final int LINES_PER_PAGE = 2_000;
    static final long KEEP_ENDED_MICROS = 600 * Limit.SECOND_MICROS;
    // The gap to the above covers the difference between the writers' clocks.
    static final long KEEP_MARK_MICROS = KEEP_ENDED_MICROS / 2;

    private static final int MAX_ATTEMPTS = 200;
    // Each write trims more than it adds.
    private static final int EXTRA_TRIMMED = 16;
    private static final String BY_VERSION = "1";
    private static final String BY_END = "2";
    private static final String AFTER_ALL = "3";
    private static final int KEY_DIGITS = 14;

    /**
     * Where the set stands.
     *
     * @param standing how many entries have no end
     * @param lastEndMicros the latest end of the others
     */
    public record Head(String mark, long version, long standing, long lastEndMicros) {

        public static final Head NONE = new Head("", 0, 0, 0);

        static Head in(ChangeStore.Reply reply) {
            String stored = reply.values().get(ChangeStore.HEAD);
            if (stored == null) {
                return NONE;
            }
            String[] words = stored.split(":", -1);
            return new Head(words[0], Long.parseLong(words[1]), Long.parseLong(words[2]), Long.parseLong(words[3]));
        }

        public String stored() {
            return mark.isEmpty() ? "" : mark + ":" + version + ":" + standing + ":" + lastEndMicros;
        }
    }

    /** Entries that are in force, by name, and the store's time. */
    public record Found(long nowMicros, Map<String, Entry> entries) {
        public @Nullable Entry get(String name) {
            return entries.get(name);
        }
    }

    /** Takes what {@link #readAfter} reads. */
    public interface Reader {

        /** All entries follow. Whatever is not among them is gone. */
        void beginAll();

        /** It has no note, and may be a tombstone or have ended. */
        void accept(Entry entry, long nowMicros);

        void endAll();
    }

    /** Reads all that is newer than the given head, in pages, and returns the head that it has reached. */
    public Head readAfter(Head known, Reader reader) {
        Head seen = known;
        long after = known.version();
        boolean readsAll = known.mark().isEmpty();
        if (readsAll) {
            reader.beginAll();
        }
        while (true) {
            String mark = ChangeStore.HEAD + seen.mark();
            ChangeStore.Reply page = store.read(List.of(ChangeStore.HEAD, mark), linesAfter(after, LINES_PER_PAGE));
            Head head = Head.in(page);
            if (!seen.mark().isEmpty()
                    && !seen.mark().equals(head.mark())
                    && !page.values().containsKey(mark)) {
                seen = Head.NONE;
                after = 0;
                readsAll = true;
                reader.beginAll();
                continue;
            }
            seen = head;
            for (String line : page.lines()) {
                Entry entry = entryOfLine(line);
                after = entry.version();
                if (!entry.name().startsWith(ChangeStore.HEAD)) {
                    reader.accept(entry, page.nowMicros());
                }
            }
            if (page.lines().size() < LINES_PER_PAGE) {
                if (readsAll) {
                    reader.endAll();
                }
                return head;
            }
        }
    }

    /** Reads entries with their notes. */
    public Found find(List<String> names) {
        Map<String, Entry> entries = new HashMap<>();
        long nowMicros = 0;
        for (List<String> some : chunks(names)) {
            ChangeStore.Reply reply = store.read(some, ChangeStore.Range.NONE);
            nowMicros = reply.nowMicros();
            entries.putAll(inForce(entriesIn(reply), nowMicros));
        }
        return new Found(nowMicros, entries);
    }

    /** Shows each stored entry with its note and the store's time, also those that have ended. */
    void forEachStored(ObjLongConsumer<Entry> action) {
        long after = 0;
        while (true) {
            List<Entry> page = store.read(List.of(), linesAfter(after, ENTRIES_PER_WRITE)).lines().stream()
                    .map(ChangeLog::entryOfLine)
                    .toList();
            if (page.isEmpty()) {
                return;
            }
            after = page.get(page.size() - 1).version();
            ChangeStore.Reply reply = store.read(page.stream().map(Entry::name).toList(), ChangeStore.Range.NONE);
            entriesIn(reply).values().forEach(entry -> action.accept(entry, reply.nowMicros()));
        }
    }

    private static ChangeStore.Range linesAfter(long version, int limit) {
        return new ChangeStore.Range(BY_VERSION + digits(version + 1), BY_END + digits(0), limit);
    }

    /** Splits a list into what may be written at once. */
    public static <T> List<List<T>> chunks(List<T> all) {
        return IntStream.iterate(0, from -> from < all.size(), from -> from + ENTRIES_PER_WRITE)
                .mapToObj(from -> all.subList(from, Math.min(all.size(), from + ENTRIES_PER_WRITE)))
                .toList();
    }

    /**
     * Changes some of the named entries in one atomic step. The editor is asked again if another write came between, so it can
     * make a write depend on what it finds, such as an entry's version.
     */
    public void update(List<String> names, Function<Found, Collection<Entry>> editor) {
        List<String> wanted =
                Stream.concat(Stream.of(ChangeStore.HEAD), names.stream()).toList();
        ChangeStore.Range firstToEnd = new ChangeStore.Range(
                BY_END + digits(0), AFTER_ALL + digits(0) + digits(0), names.size() + EXTRA_TRIMMED);
        for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
            ChangeStore.Reply reply = store.read(wanted, firstToEnd);
            long now = reply.nowMicros();
            Map<String, Entry> stored = entriesIn(reply);
            List<Entry> written = new ArrayList<>(editor.apply(new Found(now, inForce(stored, now))));
            // A tombstone also replaces an entry that has ended, so that its note is gone at once.
            written.removeIf(entry -> entry.value().isEmpty()
                    && (!stored.containsKey(entry.name())
                            || stored.get(entry.name()).value().isEmpty()));
            if (written.isEmpty()) {
                return;
            }
            Map<String, Entry> replaced = dueForTrimming(reply);
            written.forEach(entry -> replaced.compute(entry.name(), (name, due) -> stored.get(name)));
            if (store.write(writeOf(Head.in(reply), written, replaced, now))) {
                return;
            }
        }
        throw new StoreUnavailableException("Too many other changes are being made at once", null);
    }

    private Map<String, Entry> dueForTrimming(ChangeStore.Reply reply) {
        String due = BY_END + digits(Math.max(0, reply.nowMicros() - KEEP_ENDED_MICROS) / 1000);
        List<String> names = reply.lines().stream()
                .filter(line -> line.compareTo(due) < 0)
                .map(line -> line.substring(line.indexOf(' ') + 1))
                .toList();
        return names.isEmpty() ? new HashMap<>() : entriesIn(store.read(names, ChangeStore.Range.NONE));
    }

    private static ChangeStore.Write writeOf(Head head, List<Entry> written, Map<String, Entry> replaced, long now) {
        if (!head.mark().isEmpty()) {
            written.add(Entry.tombstone(
                    ChangeStore.HEAD + head.mark(), Math.max(0, now + KEEP_MARK_MICROS - KEEP_ENDED_MICROS)));
        }
        long version = head.version();
        long standing = head.standing()
                - replaced.values().stream().filter(ChangeLog::stands).count();
        long lastEnd = Math.max(head.lastEndMicros(), now);
        Map<String, String> values = new HashMap<>();
        List<String> lines = new ArrayList<>();
        for (Entry given : written) {
            Entry entry = new Entry(given.name(), ++version, given.endsAtMicros(), given.value(), given.note());
            values.put(entry.name(), version + "\t" + endAndValue(entry) + "\t" + entry.note());
            lines.addAll(linesOf(entry));
            standing += stands(entry) ? 1 : 0;
            lastEnd = stands(entry) ? lastEnd : Math.max(lastEnd, entry.endsAtMicros());
        }
        String mark = Long.toUnsignedString(ThreadLocalRandom.current().nextLong(), Character.MAX_RADIX);
        return new ChangeStore.Write(
                head.stored(),
                new Head(mark, version, standing, lastEnd).stored(),
                values,
                lines,
                replaced.keySet().stream()
                        .filter(name -> !values.containsKey(name))
                        .toList(),
                replaced.values().stream()
                        .flatMap(entry -> linesOf(entry).stream())
                        .toList(),
                standing > 0 ? 0 : lastEnd - now + KEEP_ENDED_MICROS);
    }

    private static boolean stands(Entry entry) {
        return entry.endsAtMicros() == CallerTable.NEVER;
    }

    private static String endAndValue(Entry entry) {
        return (stands(entry) ? "" : entry.endsAtMicros()) + "\t" + entry.value();
    }

    private static long endOf(String stored) {
        return stored.isEmpty() ? CallerTable.NEVER : Long.parseLong(stored);
    }

    private static List<String> linesOf(Entry entry) {
        String byVersion = BY_VERSION + digits(entry.version()) + " " + entry.name() + "\t" + endAndValue(entry);
        return stands(entry)
                ? List.of(byVersion)
                : List.of(
                        byVersion,
                        BY_END + digits(entry.endsAtMicros() / 1000) + digits(entry.version()) + " " + entry.name());
    }

    private static Entry entryOfLine(String line) {
        String[] columns = line.substring(KEY_DIGITS + 2).split("\t", 3);
        return new Entry(columns[0], Long.parseLong(line, 1, KEY_DIGITS + 1, 10), endOf(columns[1]), columns[2], "");
    }

    private static Map<String, Entry> entriesIn(ChangeStore.Reply reply) {
        Map<String, Entry> entries = new HashMap<>();
        reply.values().forEach((name, stored) -> {
            if (!name.equals(ChangeStore.HEAD)) {
                String[] columns = stored.split("\t", 4);
                entries.put(
                        name, new Entry(name, Long.parseLong(columns[0]), endOf(columns[1]), columns[2], columns[3]));
            }
        });
        return entries;
    }

    private static Map<String, Entry> inForce(Map<String, Entry> entries, long nowMicros) {
        Map<String, Entry> inForce = new HashMap<>(entries);
        inForce.values().removeIf(entry -> !entry.isInForceAt(nowMicros));
        return inForce;
    }

    /** Keys of one length sort as their numbers do, under any collation. */
    private static String digits(long number) {
        String text = Long.toString(number);
        return "0".repeat(KEY_DIGITS - text.length()) + text;
    }
}
