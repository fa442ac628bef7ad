package dev.ratelimit.internal.rulebook;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.store.OverrideStore;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Keeps the rulebook in step with the stored overrides, from a background thread. */
public final class Overrides implements Service {

    // A poll asks the store only when the heartbeat has told of a change.
    private static final Duration POLL_INTERVAL = Duration.ofMillis(125);
    private static final String LIMIT = "limit";
    private static final String MODE = "mode";
    // An older node ignores a setting or a rule that it doesn't know.
    private static final String BLOCK = "order";
    // Exemptions are stored apart from blocks, so that a caller can have both. Format 1 also has exemptions under the
    // setting BLOCK.
    private static final String EXEMPTION = "exemption";
    private static final String NOTE = "note";
    private static final String ALL_RULES = "*";
    // Limits are stored as the endpoint spells them.
    private static final Pattern ZERO = Pattern.compile("(?:^|, )0[/ ]");

    /** An override in force. Its stored name is the setting, the rule and any caller, between spaces. */
    public record Item(
            String setting,
            String rule,
            @Nullable String caller,
            String value,
            @Nullable Long endsAtMicros) {}

    private final OverrideStore store;
    private final Rulebook rulebook;
    private final AccessList accessList;
    private final MicroClock clock;
    private final MicroClock wallClock;
    private final Periodic poller = new Periodic("overrides", this::poll);
    private volatile List<Item> items = List.of();
    private volatile Map<String, String> notes = Map.of();

    public Overrides(
            OverrideStore store, Rulebook rulebook, AccessList accessList, MicroClock clock, MicroClock wallClock) {
        this.accessList = accessList;
        this.wallClock = wallClock;
        this.store = store;
        this.rulebook = rulebook;
        this.clock = clock;
    }

    @Override
    public void start() {
        // The first request after a restart must already see them.
        poller.runHere();
        if (store.isShared()) {
            poller.every(POLL_INTERVAL);
        }
    }

    public List<Item> items() {
        return items;
    }

    public Note noteOn(Item item) {
        String name = noteName(name(item.setting(), item.rule(), item.caller()));
        return Note.read(notes.getOrDefault(name, Note.NONE.stored()));
    }

    /** The name has only one space, so that a note doesn't count against the bound on callers' overrides. */
    private static String noteName(String name) {
        return NOTE + " #" + name.replace(' ', '/');
    }

    public @Nullable Duration timeLeft(@Nullable Long endsAtMicros) {
        return endsAtMicros == null ? null : Duration.of(endsAtMicros - clock.nowMicros(), ChronoUnit.MICROS);
    }

    public void put(
            String rule,
            @Nullable String caller,
            @Nullable String limit,
            @Nullable Mode mode,
            @Nullable Duration lifetime,
            Note note) {
        Map<String, String> values = new HashMap<>();
        if (limit != null) {
            values.put(name(LIMIT, rule, caller), limit);
        }
        if (mode != null) {
            values.put(name(MODE, rule, null), mode.name());
        }
        List<String> noteNames =
                values.keySet().stream().map(Overrides::noteName).toList();
        if (!note.equals(Note.NONE)) {
            noteNames.forEach(name -> values.put(name, note.stored()));
        } else if (noteNames.stream().anyMatch(notes::containsKey)) {
            store.remove(noteNames);
        }
        write(values, lifetime);
    }

    /**
     * Stores a block or an exemption. A caller may have one of each. The new entry replaces one of its own kind, unless
     * that one lasts longer.
     *
     * @return the earlier entry, if that stands instead
     */
    public synchronized @Nullable AccessEntry put(AccessEntry access, @Nullable Duration lifetime) {
        Long endsAtMicros = lifetime == null ? null : clock.nowMicros() + MicroClock.micros(lifetime);
        Map<String, AccessEntry> earlier = accessEntriesOf(access.digest());
        for (AccessEntry other : earlier.values()) {
            boolean isLonger = endsAtMicros != null && other.lastsUntil(endsAtMicros + 1);
            if (other.action() == access.action() && isLonger) {
                return other;
            }
        }
        AccessEntry misfiled = earlier.get(name(BLOCK, ALL_RULES, access.digest()));
        if (misfiled != null && misfiled.action() == AccessEntry.Action.EXEMPT) {
            Duration left = timeLeft(misfiled.endsAtMicros());
            if (left == null || left.toMillis() > 0) {
                write(Map.of(nameOf(misfiled), misfiled.stored()), left);
            }
            store.remove(List.of(name(BLOCK, ALL_RULES, access.digest())));
        }
        write(Map.of(nameOf(access), access.stored()), lifetime);
        return null;
    }

    private static String nameOf(AccessEntry access) {
        return name(access.action() == AccessEntry.Action.BLOCK ? BLOCK : EXEMPTION, ALL_RULES, access.digest());
    }

    /**
     * Gives the caller's entries by their stored names. They are read from the store, since another node may just have
     * changed them.
     */
    private Map<String, AccessEntry> accessEntriesOf(String caller) {
        // Any write makes the next poll read the store.
        store.remove(List.of());
        poll();
        return items.stream()
                .filter(item -> isAccessEntry(item) && caller.equals(item.caller()))
                .collect(Collectors.toMap(item -> name(item.setting(), ALL_RULES, caller), Overrides::accessEntryOf));
    }

    private static boolean isAccessEntry(Item item) {
        return item.setting().equals(BLOCK) || item.setting().equals(EXEMPTION);
    }

    private static AccessEntry accessEntryOf(Item item) {
        return AccessEntry.read(requireNonNull(item.caller()), item.value(), item.endsAtMicros());
    }

    /**
     * Gives whether there was such an entry.
     *
     * @param action null for whichever the caller has
     */
    public synchronized boolean removeAccessEntry(String caller, AccessEntry.@Nullable Action action) {
        Map<String, AccessEntry> lifted = new HashMap<>(accessEntriesOf(caller));
        lifted.values().removeIf(access -> action != null && access.action() != action);
        if (lifted.values().stream().map(AccessEntry::action).distinct().count() > 1) {
            throw new InvalidSettingException(
                    "action: The caller has both a block and an exemption.",
                    "Say which to lift, with action=block or action=exempt.");
        }
        store.remove(List.copyOf(lifted.keySet()));
        poller.runHere();
        return !lifted.isEmpty();
    }

    private void write(Map<String, String> values, @Nullable Duration lifetime) {
        if (!store.put(values, lifetime)) {
            throw new InvalidSettingException(
                    "There are " + OverrideStore.CAPACITY
                            + " overrides for callers already, with the blocks and exemptions.",
                    "Remove some, or keep customers' limits behind a LimitResolver.");
        }
        poller.every(POLL_INTERVAL).runHere();
    }

    public void remove(String rule, @Nullable String caller) {
        String limit = name(LIMIT, rule, caller);
        store.remove((caller == null ? Stream.of(limit, name(MODE, rule, null)) : Stream.of(limit))
                .flatMap(name -> Stream.of(name, noteName(name)))
                .toList());
        poller.runHere();
    }

    private static String name(String setting, String rule, @Nullable String caller) {
        return setting + " " + rule + (caller == null ? "" : " " + caller);
    }

    private synchronized void poll() {
        // Expiry is local, so that an override also ends on time while the store is down.
        long now = clock.nowMicros();
        apply(items.stream()
                .filter(item -> item.endsAtMicros() == null || item.endsAtMicros() > now)
                .toList());
        Map<String, OverrideStore.Entry> stored = store.loadIfChanged();
        if (stored != null) {
            apply(stored.entrySet().stream()
                    .map(entry -> item(entry.getKey(), entry.getValue(), now))
                    .toList());
        }
    }

    private static Item item(String name, OverrideStore.Entry entry, long nowMicros) {
        String[] words = name.split(" ", 3);
        Long endsAt = entry.timeLeft() == null ? null : nowMicros + MicroClock.micros(entry.timeLeft());
        return new Item(words[0], words[1], words.length > 2 ? words[2] : null, entry.value(), endsAt);
    }

    private void apply(List<Item> next) {
        if (!next.equals(items)) {
            Map<String, RuleOverrides> byRule = new HashMap<>();
            next.stream()
                    .collect(Collectors.groupingBy(Item::rule))
                    .forEach((rule, ofRule) -> byRule.put(rule, combine(ofRule)));
            rulebook.override(byRule);
            accessList.replace(next.stream()
                    .filter(Overrides::isAccessEntry)
                    .map(Overrides::accessEntryOf)
                    .toList());
            notes = next.stream()
                    .filter(item -> item.setting().equals(NOTE))
                    .collect(Collectors.toMap(item -> NOTE + " " + item.rule(), Item::value));
            items = next;
        }
    }

    private RuleOverrides combine(List<Item> ofRule) {
        String limit = null;
        Mode mode = null;
        Map<String, String> callerLimits = new HashMap<>();
        Map<String, Long> ends = new HashMap<>();
        for (Item item : ofRule) {
            if (item.setting().equals(LIMIT)
                    && item.endsAtMicros() != null
                    && ZERO.matcher(item.value()).find()) {
                ends.put(Objects.requireNonNullElse(item.caller(), TimedBlocks.WHOLE_RULE), item.endsAtMicros());
            }
            if (item.setting().equals(MODE)) {
                mode = Mode.valueOf(item.value());
            } else if (item.setting().equals(LIMIT) && item.caller() == null) {
                limit = item.value();
            } else if (item.setting().equals(LIMIT)) {
                callerLimits.put(item.caller(), item.value());
            }
        }
        return new RuleOverrides(
                limit, mode, callerLimits, ends.isEmpty() ? null : new TimedBlocks(ends, clock, wallClock));
    }

    @Override
    public void close() {
        poller.close();
    }
}
