package dev.ratelimit.internal.changes;

import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.AccessList;
import dev.ratelimit.internal.rulebook.CallerOverride;
import dev.ratelimit.internal.rulebook.CallerTable;
import dev.ratelimit.internal.rulebook.RuleChange;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.rulebook.StoredChanges;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * This node's copy of the changes, which it hands to the rulebook and the access list. It ends entries by its own clock, so
 * that they end on time while the store is away. The lock of {@link Changes} guards all but its public methods.
 */
public final class Replica implements ChangeLog.Reader {

    private static final int MAX_UNREADABLE = 100;

    private final Rulebook rulebook;
    private final AccessList accessList;
    private final MicroClock intervalClock;
    private final MicroClock clock;
    private final Map<String, CallerTable<CallerOverride>> overrides = new ConcurrentHashMap<>();
    private final Map<String, RuleChange> rules = new ConcurrentHashMap<>();
    private final Set<String> unreadable = ConcurrentHashMap.newKeySet();
    private final Set<String> rulesNotSeenAgain = new HashSet<>();
    private final Map<String, AccessEntry.Shape> parsedShapes = new HashMap<>();
    private final Map<String, Set<String>> resets = new HashMap<>();
    // Each with the time on this node's clock when the store drops it.
    private final Map<Entry, Long> appliedResets = new HashMap<>();
    private Consumer<Map<String, Set<String>>> resetListener = any -> {};
    private String importedVersion = "";
    private int accepted;
    private boolean rulebookIsStale;
    private long nextRuleEndMicros = CallerTable.NEVER;

    public Replica(Rulebook rulebook, AccessList accessList, MicroClock intervalClock, MicroClock clock) {
        this.rulebook = rulebook;
        this.accessList = accessList;
        this.intervalClock = intervalClock;
        this.clock = clock;
    }

    /** Call it before the start. The listener gets the buckets that operators have cleared, by their callers' digests. */
    public void onResets(Consumer<Map<String, Set<String>>> listener) {
        resetListener = listener;
    }

    public Rulebook rulebook() {
        return rulebook;
    }

    public AccessList accessList() {
        return accessList;
    }

    /** The callers' own limits, by rule. */
    public Map<String, CallerTable<CallerOverride>> overrides() {
        return Collections.unmodifiableMap(overrides);
    }

    /** The latest version of each rule that has a change in force, whether or not this node can apply it. */
    public Map<String, RuleChange> rules() {
        return Collections.unmodifiableMap(rules);
    }

    public long nowMicros() {
        return intervalClock.nowMicros();
    }

    /** Null for what stands. */
    public @Nullable Duration timeLeft(long endsAtMicros) {
        return endsAtMicros == CallerTable.NEVER ? null : Duration.of(endsAtMicros - nowMicros(), ChronoUnit.MICROS);
    }

    /** How many overrides, blocks and exemptions callers have. */
    public int callers() {
        return tables().mapToInt(CallerTable::size).sum();
    }

    /** It changes whenever something is read. */
    int accepted() {
        return accepted;
    }

    Set<String> unreadable() {
        return unreadable;
    }

    /** The version of format 1 that the set has taken in. */
    String importedVersion() {
        return importedVersion;
    }

    private Stream<CallerTable<?>> tables() {
        return Stream.concat(
                Stream.of(AccessEntry.Action.values()).map(accessList::table), overrides.values().stream());
    }

    @Override
    public void beginAll() {
        accepted++;
        tables().forEach(CallerTable::beginGeneration);
        rulesNotSeenAgain.addAll(rules.keySet());
        unreadable.clear();
        importedVersion = "";
    }

    @Override
    public void endAll() {
        tables().forEach(CallerTable::endGeneration);
        rulebookIsStale |= rules.keySet().removeAll(rulesNotSeenAgain);
        rulesNotSeenAgain.clear();
    }

    @Override
    public void accept(Entry entry, long storeMicros) {
        accepted++;
        unreadable.remove(entry.name());
        try {
            apply(entry, entry.isInForceAt(storeMicros), nowMicros() - storeMicros);
        } catch (IllegalArgumentException | IndexOutOfBoundsException e) {
            if (unreadable.size() < MAX_UNREADABLE) {
                unreadable.add(entry.name());
            }
        }
    }

    private void apply(Entry entry, boolean isInForce, long offsetMicros) {
        long end = entry.endsAtMicros() == CallerTable.NEVER ? CallerTable.NEVER : entry.endsAtMicros() + offsetMicros;
        switch (entry.kind()) {
            case Entry.BLOCK, Entry.EXEMPT -> {
                CallerTable<AccessEntry.Shape> table = accessList.table(
                        entry.kind().equals(Entry.BLOCK) ? AccessEntry.Action.BLOCK : AccessEntry.Action.EXEMPT);
                if (isInForce) {
                    table.put(
                            entry.digest(),
                            parsedShapes.computeIfAbsent(entry.body(), Entry::shapeOf),
                            entry.hint(),
                            end);
                } else {
                    table.remove(entry.digest());
                }
            }
            case Entry.OVERRIDE -> {
                rulebookIsStale |= !overrides.containsKey(entry.rule());
                CallerTable<CallerOverride> table =
                        overrides.computeIfAbsent(entry.rule(), rule -> new CallerTable<>(intervalClock));
                if (isInForce) {
                    table.put(entry.digest(), entry.override(), entry.hint(), end);
                } else {
                    table.remove(entry.digest());
                }
            }
            case Entry.RULE -> {
                rulebookIsStale = true;
                rulesNotSeenAgain.remove(entry.rule());
                rules.compute(
                        entry.rule(),
                        (rule, old) ->
                                isInForce ? RuleHistory.changeOf(entry.value()).shifted(offsetMicros) : null);
            }
            case Entry.RESET -> {
                // Reading all entries again must not clear what the caller has used since.
                if (isInForce && appliedResets.put(entry, end) == null) {
                    resets.computeIfAbsent(entry.digest(), any -> new HashSet<>())
                            .addAll(Note.split(entry.value()));
                }
            }
            case FormatOne.IMPORTED -> importedVersion = isInForce ? entry.value() : "";
            default -> {
                if (isInForce) {
                    throw new IllegalArgumentException("The kind of entry is unknown");
                }
            }
        }
    }

    /** Drops what has ended, and puts in force what has been read. */
    void publish() {
        long now = nowMicros();
        parsedShapes.clear();
        tables().forEach(CallerTable::sweep);
        accessList.refresh();
        appliedResets.values().removeIf(end -> end < now);
        if (!resets.isEmpty()) {
            resetListener.accept(Map.copyOf(resets));
            resets.clear();
        }
        if (rulebookIsStale || now >= nextRuleEndMicros) {
            rules.values().removeIf(change -> change.inForceAt(now).isEmpty());
            rulebookIsStale = false;
            rulebook.change(new StoredChanges(Map.copyOf(rules), Map.copyOf(overrides), intervalClock, clock));
            // A node that can't apply the latest version runs an earlier one, which has ends of its own.
            nextRuleEndMicros = Stream.concat(rules.values().stream(), rulebook.applied().values().stream())
                    .flatMapToLong(change -> change.endsAfter(now))
                    .min()
                    .orElse(CallerTable.NEVER);
        }
        overrides.forEach((rule, table) -> {
            if (table.takeValuesChanged()) {
                rulebook.checkOverridesOf(rule);
            }
        });
    }
}
