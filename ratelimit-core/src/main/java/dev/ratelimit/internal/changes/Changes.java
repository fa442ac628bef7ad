package dev.ratelimit.internal.changes;

import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.AccessList;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.CallerOverride;
import dev.ratelimit.internal.rulebook.CallerTable;
import dev.ratelimit.internal.rulebook.RuleChange;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.ChangeHost;
import dev.ratelimit.internal.store.HealthSource;
import dev.ratelimit.internal.store.StoreUnavailableException;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.ConcurrentModificationException;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Writes operators' changes to the store, and keeps this node's {@link Replica} in step with it.
 *
 * <p>A node reads the store only when the heartbeat has brought a head that is not its own, and around its own writes. A write
 * first catches up, so that it is checked against the present state, and is in force on this node when it returns. Each method
 * that asks the store blocks, and throws {@link StoreUnavailableException} while that is away.
 */
public final class Changes implements Service, HealthSource {

    /** For overrides of callers, blocks and exemptions together. Changes of whole rules don't count. */
    public static final int CAPACITY = 250_000;

    static final int MAX_NEW_RULES = 1_000;

    private static final Duration POLL_INTERVAL = Duration.ofMillis(125);
    private static final Duration RESET_KEPT = Duration.ofMinutes(10);
    private static final String FINISH_THE_UPGRADE = "Stop those nodes first.";

    /** Whom to block or exempt. */
    public record Listed(Caller caller, AccessEntry.Shape shape, Note note) {}

    /** A rule's versions, with the store's time. {@code isNew} says that this call has made the latest. */
    public record History(RuleHistory versions, long nowMicros, boolean isNew) {}

    private final ChangeHost host;
    private final ChangeLog log;
    private final Replica replica;
    private final Rulebook rulebook;
    private final int capacity;
    private final Periodic poller = new Periodic("changes", this::poll);

    @GuardedBy("this")
    private final @Nullable FormatOne formatOne;

    @GuardedBy("this")
    private ChangeLog.Head head = ChangeLog.Head.NONE;

    @GuardedBy("this")
    private boolean isBehind = true;

    private volatile int callersInFormatOne;
    private volatile boolean hasReadTheStore;

    public Changes(ChangeHost host, Replica replica, int capacity) {
        this.host = host;
        this.log = new ChangeLog(host.store());
        this.replica = replica;
        this.rulebook = replica.rulebook();
        this.capacity = capacity;
        this.formatOne = host.formatOne() == null ? null : new FormatOne(host.formatOne(), log, rulebook);
    }

    @Override
    public void start() {
        // The first request after a restart must already see them.
        poller.runHere();
        if (host.formatOne() != null) {
            poller.every(POLL_INTERVAL);
        }
    }

    public Replica replica() {
        return replica;
    }

    /** Ends what is due, and reads the store if it has changed. */
    public synchronized void poll() {
        replica.publish();
        ChangeHost.Versions announced = host.announced().get();
        if (isBehind || (announced != null && !announced.formatOne().equals(replica.importedVersion()))) {
            catchUpWithFormatOne();
        } else if (announced != null && !announced.head().equals(head.stored())) {
            catchUp();
        }
    }

    @GuardedBy("this")
    private void catchUp() {
        ChangeLog.Head known = head;
        int accepted = replica.accepted();
        try {
            head = log.readAfter(known, replica);
            hasReadTheStore = true;
        } catch (RuntimeException e) {
            // What was read so far belongs to no head, so a failover could take it back unnoticed.
            head = replica.accepted() == accepted ? known : ChangeLog.Head.NONE;
            isBehind = true;
            throw e;
        } finally {
            replica.publish();
        }
    }

    @GuardedBy("this")
    private void catchUpWithFormatOne() {
        catchUp();
        isBehind = false;
        if (formatOne != null) {
            String known = replica.importedVersion();
            formatOne.importChanges(known);
            callersInFormatOne = formatOne.callers();
            if (!formatOne.version().equals(known)) {
                catchUp();
            }
        }
    }

    /** False while a node that started in an outage has yet to reach the store. */
    public boolean hasReadTheStore() {
        return hasReadTheStore;
    }

    public boolean hasEarlierNodes() {
        return host.earlierNodes().getAsInt() > 0;
    }

    /** Writes the entries a few at a time, so that no decision waits long for the store. */
    @GuardedBy("this")
    private void write(List<String> names, BiFunction<List<String>, ChangeLog.Found, Collection<Entry>> editor) {
        poller.every(POLL_INTERVAL);
        isBehind = true;
        for (List<String> some : ChangeLog.chunks(names)) {
            log.update(some, found -> editor.apply(some, found));
        }
        if (formatOne != null) {
            formatOne.copy(names, hasEarlierNodes());
            callersInFormatOne = formatOne.callers();
        }
        catchUp();
        isBehind = false;
    }

    public static long endOf(@Nullable Duration lifetime, long nowMicros) {
        return lifetime == null ? CallerTable.NEVER : nowMicros + MicroClock.micros(lifetime);
    }

    @GuardedBy("this")
    private void checkRoomFor(List<String> names, long added) {
        if (added > 0 && replica.callers() + added > capacity) {
            throw new InvalidSettingException(
                    "There are " + replica.callers()
                            + " overrides for callers, with the blocks and exemptions, and there may be " + capacity
                            + ". This would add " + added + ".",
                    "Remove some, or keep customers' limits behind a LimitResolver.");
        }
        long missing = formatOne == null || !hasEarlierNodes() ? 0 : formatOne.missing(names);
        if (missing > 0 && callersInFormatOne + missing > FormatOne.CAPACITY) {
            throw new InvalidSettingException(
                    "Nodes of the first release are running, and can take only " + FormatOne.CAPACITY
                            + " overrides for callers, with the blocks and exemptions.",
                    FINISH_THE_UPGRADE);
        }
    }

    /**
     * Stores a block or an exemption for each caller. It replaces one of its own kind, unless that one lasts longer.
     *
     * @return the digests of those whose earlier entry stands instead
     */
    public synchronized Set<String> list(AccessEntry.Action action, List<Listed> callers, @Nullable Duration lifetime) {
        catchUpWithFormatOne();
        AccessList accessList = replica.accessList();
        Map<String, Listed> byName = new LinkedHashMap<>();
        callers.forEach(each -> byName.put(Entry.nameOf(action, each.caller().digest()), each));
        List<String> names = List.copyOf(byName.keySet());
        accessList.checkRoomFor(callers.stream().map(Listed::shape).collect(Collectors.toSet()));
        checkRoomFor(
                names,
                byName.values().stream()
                        .filter(each ->
                                accessList.table(action).get(each.caller().digest()) == null)
                        .count());
        Set<String> outlasted = new HashSet<>();
        write(names, (some, found) -> {
            long end = endOf(lifetime, found.nowMicros());
            List<Entry> entries = new ArrayList<>();
            for (String name : some) {
                Listed each = requireNonNull(byName.get(name));
                Entry earlier = found.get(name);
                if (earlier != null && earlier.endsAtMicros() > end) {
                    outlasted.add(each.caller().digest());
                } else {
                    outlasted.remove(each.caller().digest());
                    String value = Entry.callerValue(
                            accessList.hintOf(each.caller(), each.shape()), Entry.spell(each.shape()));
                    entries.add(Entry.of(name, end, value, each.note().stored()));
                }
            }
            return entries;
        });
        return outlasted;
    }

    /**
     * Gives whether there was such a block or exemption.
     *
     * @param action null for whichever the caller has
     */
    public synchronized boolean lift(String digest, AccessEntry.@Nullable Action action) {
        catchUpWithFormatOne();
        List<AccessEntry.Action> actions = action == null ? List.of(AccessEntry.Action.values()) : List.of(action);
        long held = actions.stream()
                .filter(each -> replica.accessList().table(each).get(digest) != null)
                .count();
        if (held > 1) {
            throw new InvalidSettingException(
                    "action: The caller has both a block and an exemption.",
                    "Say which to lift, with action=block or action=exempt.");
        }
        remove(actions.stream().map(each -> Entry.nameOf(each, digest)).toList());
        return held > 0;
    }

    @GuardedBy("this")
    private void remove(List<String> names) {
        write(
                names,
                (some, found) -> some.stream()
                        .map(name -> Entry.tombstone(name, found.nowMicros()))
                        .toList());
    }

    /** The caller's own limits under the rule, if they have any. */
    public CallerTable.@Nullable Item<CallerOverride> overrideOf(String rule, String digest) {
        CallerTable<CallerOverride> table = replica.overrides().get(rule);
        return table == null ? null : table.get(digest);
    }

    /** Gives a caller limits of their own. */
    public synchronized void override(
            String rule, Caller caller, CallerOverride limit, @Nullable Duration lifetime, Note note) {
        catchUpWithFormatOne();
        String name = Entry.nameOfOverride(rule, caller.digest());
        checkRoomFor(List.of(name), overrideOf(rule, caller.digest()) == null ? 1 : 0);
        String value = Entry.overrideValue(CallerTable.hintOf(caller), limit);
        write(
                List.of(name),
                (some, found) -> List.of(Entry.of(name, endOf(lifetime, found.nowMicros()), value, note.stored())));
    }

    /** Gives whether there was one. */
    public synchronized boolean removeOverride(String rule, String digest) {
        catchUpWithFormatOne();
        boolean existed = overrideOf(rule, digest) != null;
        remove(List.of(Entry.nameOfOverride(rule, digest)));
        return existed;
    }

    /** Removes the overrides of all callers, and gives whether there were any. */
    public synchronized boolean removeOverrides(String rule) {
        catchUpWithFormatOne();
        CallerTable<CallerOverride> table = replica.overrides().get(rule);
        List<String> digests = table == null ? List.of() : table.digestsAfter("", table.size());
        remove(digests.stream()
                .map(digest -> Entry.nameOfOverride(rule, digest))
                .toList());
        return !digests.isEmpty();
    }

    /**
     * Tells all nodes that buckets were cleared in the store.
     *
     * @param rule keeps resets of one caller under different rules apart
     */
    public synchronized void announceReset(String rule, Map<String, Set<String>> bucketsByDigest) {
        boolean isOnlyNode = formatOne == null;
        if (isOnlyNode) {
            return;
        }
        for (List<String> some : ChangeLog.chunks(List.copyOf(bucketsByDigest.keySet()))) {
            log.update(
                    some.stream().map(digest -> Entry.nameOfReset(rule, digest)).toList(),
                    found -> some.stream()
                            .map(digest -> Entry.of(
                                    Entry.nameOfReset(rule, digest),
                                    endOf(RESET_KEPT, found.nowMicros()),
                                    Note.join(List.copyOf(requireNonNull(bucketsByDigest.get(digest)))),
                                    ""))
                            .toList());
        }
        catchUp();
    }

    /**
     * Names the entries that an erasure would change, or throws what stands in its way. It reads the whole set, since notes are
     * only in the store, and holds no lock meanwhile.
     */
    public List<String> entriesFor(Erasure erasure) {
        Set<String> names = new LinkedHashSet<>();
        synchronized (this) {
            catchUpWithFormatOne();
            if (formatOne != null) {
                names.addAll(formatOne.entriesFor(erasure));
            }
        }
        log.forEachStored((entry, nowMicros) -> {
            if (erasure.replacementOf(entry, nowMicros) != null) {
                names.add(entry.name());
            }
        });
        return List.copyOf(names);
    }

    /** Takes what {@link #entriesFor} has given. */
    public synchronized void erase(Erasure erasure, List<String> names) {
        catchUpWithFormatOne();
        write(
                names,
                (some, found) -> some.stream()
                        .flatMap(name -> {
                            Entry entry = found.get(name);
                            // One that has ended is not found, but may still have its note.
                            return Stream.ofNullable(
                                    entry == null
                                            ? Entry.tombstone(name, found.nowMicros())
                                            : erasure.replacementOf(entry, found.nowMicros()));
                        })
                        .toList());
    }

    /** The notes on blocks or exemptions, by digest. There are none while the store is away. */
    public Map<String, Note> notesOn(AccessEntry.Action action, List<String> digests) {
        return notesOn(
                digests.stream().map(digest -> Entry.nameOf(action, digest)).toList());
    }

    /** The same for the overrides under a rule. */
    public Map<String, Note> notesOn(String rule, List<String> digests) {
        return notesOn(digests.stream()
                .map(digest -> Entry.nameOfOverride(rule, digest))
                .toList());
    }

    private Map<String, Note> notesOn(List<String> names) {
        try {
            return log.find(names).entries().values().stream()
                    .collect(Collectors.toMap(Entry::digest, entry -> Note.read(entry.note())));
        } catch (StoreUnavailableException e) {
            return Map.of();
        }
    }

    /** By rule. */
    public Map<String, History> historiesOf(List<String> rules) {
        ChangeLog.Found found = log.find(rules.stream().map(Entry::nameOfRule).toList());
        return rules.stream()
                .collect(Collectors.toMap(
                        rule -> rule,
                        rule -> new History(
                                RuleHistory.of(rule, found.get(Entry.nameOfRule(rule))), found.nowMicros(), false)));
    }

    /**
     * Makes a rule's next version, after it has passed the checks of the configuration. Taking back what isn't there makes none.
     *
     * @param expectedVersion if it is not the latest, this throws a {@link ConcurrentModificationException}
     * @return the history with the new version, which a dry run has not stored
     */
    public synchronized History changeRule(
            String rule, RuleHistory.Edit edit, @Nullable Long expectedVersion, Note note, boolean isDryRun) {
        catchUpWithFormatOne();
        String name = Entry.nameOfRule(rule);
        List<History> results = new ArrayList<>();
        BiFunction<List<String>, ChangeLog.Found, Collection<Entry>> editor = (some, found) -> {
            RuleHistory history = RuleHistory.of(rule, found.get(name));
            long latest = history.latest().version();
            if (expectedVersion != null && expectedVersion != latest) {
                throw new ConcurrentModificationException("version: Rule '" + rule + "' is at version " + latest
                        + ", and not at " + expectedVersion + ".");
            }
            long now = found.nowMicros();
            RuleHistory next = history.edited(edit, baseOf(history, now), note, now);
            boolean isSame = next.latest().settings().equals(history.latest().settingsAfter(now));
            if (!isSame) {
                check(next, now);
            }
            results.add(new History(isSame ? history : next, now, !isSame));
            return isSame ? List.of() : List.of(next.entry());
        };
        if (isDryRun) {
            log.update(
                    List.of(name),
                    found -> editor.andThen(any -> List.<Entry>of()).apply(List.of(name), found));
        } else {
            write(List.of(name), editor);
        }
        return results.get(results.size() - 1);
    }

    private RuleChange.Base baseOf(RuleHistory history, long nowMicros) {
        if (rulebook.source().rules().containsKey(history.rule())) {
            return RuleChange.Base.CONFIGURATION;
        }
        ActiveRule active = rulebook.find(history.rule());
        if (active != null && active.rule().isInline()) {
            return RuleChange.Base.ANNOTATION;
        }
        // What is left of a rule that this node lacks must not turn into a rule of its own.
        return history.latest().inForceAt(nowMicros).isEmpty()
                ? RuleChange.Base.NONE
                : history.latest().base();
    }

    private void check(RuleHistory next, long nowMicros) {
        RuleChange change = next.latest();
        if (change.settings().isEmpty()) {
            return;
        }
        boolean isNew = change.base() == RuleChange.Base.NONE;
        if (isNew && !replica.rules().containsKey(next.rule()) && newRules() >= MAX_NEW_RULES) {
            throw new InvalidSettingException(
                    "There are " + MAX_NEW_RULES + " rules that were made at run time already.",
                    "Delete some, or move them to the configuration.");
        }
        if (hasEarlierNodes() && !fitsFormatOne(change)) {
            throw new InvalidSettingException(
                    "Nodes of the first release are running, and can follow only the limit and the mode of a rule that they have.",
                    FINISH_THE_UPGRADE);
        }
        rulebook.check(next.rule(), change, nowMicros);
    }

    private long newRules() {
        return replica.rules().values().stream()
                .filter(change -> change.base() == RuleChange.Base.NONE)
                .count();
    }

    /** Format 1 has one limit and one mode for a rule. */
    private static boolean fitsFormatOne(RuleChange change) {
        List<String> names =
                change.settings().stream().map(RuleChange.Setting::name).toList();
        return change.base() != RuleChange.Base.NONE
                && Set.of(RuleChange.LIMIT, RuleChange.MODE).containsAll(names)
                && change.settings().stream()
                        .noneMatch(setting -> setting.values().isEmpty())
                && Set.copyOf(names).size() == names.size();
    }

    @Override
    public @Nullable String problem() {
        List<String> problems = new ArrayList<>(rulebook.problems().values());
        replica.overrides().forEach((rule, table) -> {
            if (table.size() > 0 && rulebook.find(rule) == null) {
                problems.add("This node has no rule '" + rule
                        + "', so its callers' overrides have no effect. See them at ratelimit/"
                        + rule + ", and set them under the rule that replaces it. Then delete them, at ratelimit/"
                        + rule
                        + "/override?caller=*.");
            }
        });
        if (!replica.unreadable().isEmpty()) {
            problems.add("This node can't read the stored changes "
                    + replica.unreadable().stream()
                            .sorted()
                            .limit(3)
                            .map(Text::quote)
                            .toList()
                    + ". Upgrade it, or make those changes again.");
        }
        if (hasEarlierNodes()
                && (replica.callers() > callersInFormatOne
                        || !replica.rules().values().stream().allMatch(Changes::fitsFormatOne))) {
            problems.add(
                    "Nodes of the first release are running, and don't follow all blocks, exemptions, overrides and"
                            + " changed rules. Upgrade them.");
        }
        return problems.isEmpty() ? null : problems.stream().limit(10).collect(Collectors.joining(" "));
    }

    @Override
    public void close() {
        poller.close();
    }
}
