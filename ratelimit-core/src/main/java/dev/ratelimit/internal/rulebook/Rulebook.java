package dev.ratelimit.internal.rulebook;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.RuleCounts;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Holds the rules that are in force, each compiled into an {@link ActiveRule}.
 *
 * <p>A rule comes from the configuration or from an annotation that states its own limit, and operators' changes
 * are laid over it. A change may also make a rule. Requests read one immutable snapshot and take no lock. Each change (a reload, a stored change or a new
 * inline rule) builds the next snapshot under this object's lock and then swaps it in, so a request never sees half of
 * a change.
 *
 * <p>A change to this class must keep two things. A rule that has not changed must keep its {@code Budget} objects,
 * because leases and remembered refusals are found by a budget's identity. And a reload must pass every
 * {@linkplain #require requirement} before anything is changed, so that a bad reload leaves the old rules in force.
 */
public final class Rulebook {

    private final Budgets budgets;
    private final Warnings warnings;

    @GuardedBy("this")
    private final Map<String, Set<List<List<KeySource>>>> annotatedKeys = new HashMap<>();

    @GuardedBy("this")
    private final Map<String, Rule> inline = new LinkedHashMap<>();

    @GuardedBy("this")
    private final Map<String, RuleCounts> counts = new LinkedHashMap<>();

    @GuardedBy("this")
    private final Map<String, Consumer<Map<String, Rule>>> requirements = new HashMap<>();

    @GuardedBy("this")
    private final List<BiConsumer<String, RuleCounts>> countListeners = new ArrayList<>();

    @GuardedBy("this")
    private final List<Consumer<Map<String, Rule>>> ruleListeners = new ArrayList<>();

    @GuardedBy("this")
    private final List<Consumer<Rule>> activeListeners = new ArrayList<>();

    @GuardedBy("this")
    private final Set<KeySource> otherSources = new HashSet<>(List.of(KeySource.IP, KeySource.USER));

    private volatile Collection<KeySource> keySources = List.of();

    @GuardedBy("this")
    private StoredChanges changes = StoredChanges.NONE;

    @GuardedBy("this")
    private final ChangedRules changed = new ChangedRules(this::checkRequirements);

    private volatile Snapshot snapshot =
            new Snapshot(RuleSource.of(Map.of()), Map.of(), Map.of(), Map.of(), Map.of(), Map.of());

    /** {@code ever} also has the rules that have been removed, as they last stood. */
    private record Snapshot(
            RuleSource source,
            Map<String, Rule> configured,
            Map<String, ActiveRule> active,
            Map<String, ActiveRule> ever,
            Map<String, RuleChange> applied,
            Map<String, String> problems) {}

    public Rulebook(Map<String, Rule> configured, Budgets budgets, Warnings warnings) {
        this(RuleSource.of(configured), budgets, warnings);
    }

    public Rulebook(RuleSource source, Budgets budgets, Warnings warnings) {
        this.budgets = budgets;
        this.warnings = warnings;
        rebuild(source);
    }

    public Warnings warnings() {
        return warnings;
    }

    public Budgets budgets() {
        return budgets;
    }

    public ActiveRule get(String name) {
        ActiveRule rule = snapshot.active().get(name);
        if (rule == null) {
            throw unknown(name, snapshot.active().keySet());
        }
        return rule;
    }

    /**
     * Finds a rule even if a reload has removed it. A request may have matched the rule just before the reload, and a
     * gateway's old route may still name it.
     */
    public ActiveRule lastInForce(String name) {
        ActiveRule rule = snapshot.ever().get(name);
        return rule != null ? rule : get(name);
    }

    public Collection<ActiveRule> all() {
        return snapshot.active().values();
    }

    /** The configuration, without any change. */
    public RuleSource source() {
        return snapshot.source();
    }

    /** The version of each changed rule that is in force on this node. */
    public Map<String, RuleChange> applied() {
        return snapshot.applied();
    }

    /** Why this node can't apply a rule's latest version, by rule. */
    public Map<String, String> problems() {
        return snapshot.problems();
    }

    /**
     * All rules but the annotations' own, as the configuration and the changes make them. The map is replaced, never changed,
     * so its identity tells of a reload or a change.
     */
    public Map<String, Rule> configured() {
        return snapshot.configured();
    }

    public @Nullable ActiveRule find(String name) {
        return snapshot.active().get(name);
    }

    public static InvalidSettingException unknown(String name, Collection<String> known) {
        return new InvalidSettingException(
                "There is no rule named " + Text.quote(name) + ".",
                "Define it under ratelimit.rules, or use one of " + known + ".");
    }

    /** Checks the rules now, and again before each reload and change. A stored change that fails is set aside. */
    public synchronized void require(String owner, Consumer<Map<String, Rule>> requirement) {
        requirement.accept(source().rules());
        requirements.put(owner, requirement);
        try {
            if (!applied().isEmpty()) {
                requirement.accept(configured());
            }
        } catch (InvalidSettingException e) {
            rebuild(source());
        }
    }

    private synchronized void checkRequirements(Map<String, Rule> rules) {
        requirements.values().forEach(requirement -> requirement.accept(rules));
    }

    public void reload(Map<String, Rule> rules) {
        reload(RuleSource.of(rules));
    }

    public synchronized void reload(RuleSource source) {
        checkRequirements(source.rules());
        rebuild(source);
    }

    /** Puts these changes in force, in place of all earlier ones. */
    public synchronized void change(StoredChanges stored) {
        changes = stored;
        rebuild(source());
    }

    /** Throws what would be wrong with this change, now or once some of its settings have ended. */
    public synchronized void check(String name, RuleChange change, long nowMicros) {
        ChangedRules trial = new ChangedRules(this::checkRequirements);
        Function<String, @Nullable Rule> fixed = fixedIn(source());
        Rule rule = trial.checked(configured(), source(), fixed, name, change, nowMicros)
                .get(name);
        RuleChange.Setting limit = change.inForceAt(nowMicros).get(RuleChange.LIMIT);
        if (rule != null
                && rule.countsRejections()
                && limit != null
                && limit.endsAtMicros() == CallerTable.NEVER
                && rule.readLimits(limit.text()).stream().anyMatch(each -> each.count() == 0)) {
            throw new InvalidSettingException(
                    "limit: It would keep operators from logging in too, for good.", "Give it an end, with expiresIn.");
        }
        for (long end : change.endsAfter(nowMicros).toArray()) {
            InvalidSettingException.at(
                    "After the changes that end in "
                            + Duration.of(end - nowMicros, ChronoUnit.MICROS).truncatedTo(ChronoUnit.SECONDS),
                    () -> trial.checked(configured(), source(), fixed, name, change, end));
        }
    }

    /** Finds the rules that have no settings to read again. */
    @GuardedBy("this")
    private Function<String, @Nullable Rule> fixedIn(RuleSource source) {
        Collection<Rule> ofAnnotations = inline.values();
        return name -> source.typed().containsKey(name)
                ? null
                : ofAnnotations.stream()
                        .filter(rule -> rule.name().equals(name))
                        .findFirst()
                        .orElse(source.rules().get(name));
    }

    /** Tells the listener of the {@link #configured} rules, now and whenever they change. */
    public synchronized void watchRules(Consumer<Map<String, Rule>> listener) {
        listener.accept(configured());
        ruleListeners.add(listener);
    }

    /** Adds an annotation's own rule, once for each id, and returns its name. Overloads get a number. */
    public synchronized String addInline(String name, String id, List<Limit> limits, FailurePolicy onFailure) {
        Rule rule = inline.get(id);
        if (rule == null) {
            String free = name;
            for (int nth = 2; find(free) != null; nth++) {
                free = name + "-" + nth;
            }
            rule = Rule.inline(free, id, limits, onFailure);
            inline.put(id, rule);
            rebuild(source());
        }
        return rule.name();
    }

    /** Notes a key that no rule holds: an annotation's, or the plan's. */
    public synchronized void addKey(KeyPart part) {
        if (otherSources.addAll(part.sources())) {
            collectKeySources(configured());
        }
    }

    /**
     * Notes the key that an annotation counts a rule by, as the sources of each part. A part from SpEL has none, and an
     * annotation with no key has no parts.
     */
    public synchronized void addKeyOf(String rule, List<List<KeySource>> key) {
        annotatedKeys.computeIfAbsent(rule, name -> new LinkedHashSet<>()).add(key);
    }

    /**
     * Lists the rule's own key and then its annotations' keys, in the form that {@link #addKeyOf} takes. A default key
     * that every annotation replaces is left out.
     */
    public synchronized List<List<List<KeySource>>> keysOf(Rule rule) {
        Set<List<List<KeySource>>> annotated = annotatedKeys.getOrDefault(rule.name(), Set.of());
        boolean isReplaced = rule.match().isEmpty()
                && rule.key().equals(KeyPart.DEFAULT_KEY)
                && !annotated.isEmpty()
                && !annotated.contains(List.of());
        return Stream.concat(
                        isReplaced
                                ? Stream.empty()
                                : Stream.of(rule.key().stream()
                                        .map(KeyPart::sources)
                                        .toList()),
                        annotated.stream().filter(key -> !key.isEmpty()))
                .toList();
    }

    /** Every source that a key in this application may be read from. */
    public Collection<KeySource> keySources() {
        return keySources;
    }

    @GuardedBy("this")
    private void collectKeySources(Map<String, Rule> configured) {
        keySources = Stream.concat(
                        otherSources.stream(),
                        configured.values().stream()
                                .flatMap(rule ->
                                        Stream.concat(rule.allSources(), Stream.ofNullable(rule.loginSource()))))
                .distinct()
                .toList();
    }

    /** Warns if the rule can't take one of its callers' overrides. */
    public synchronized void checkOverridesOf(String name) {
        ActiveRule active = find(name);
        if (active != null) {
            checkOverridesOf(active);
        }
    }

    private void checkOverridesOf(ActiveRule active) {
        warnings.replace(
                "overrides of " + active.rule().name(),
                RuleOverrides.firstMisfit(active.overrides().callers(), active.rule()).stream()
                        .toList());
    }

    /** Tells the listener of every rule's counts, now and as rules are added. */
    public synchronized void watchCounts(BiConsumer<String, RuleCounts> listener) {
        counts.forEach(listener);
        countListeners.add(listener);
    }

    /** Tells the listener of every rule, now and as rules are added or changed. */
    public synchronized void watchActive(Consumer<Rule> listener) {
        all().forEach(rule -> listener.accept(rule.rule()));
        activeListeners.add(listener);
    }

    @GuardedBy("this")
    @SuppressWarnings("ReferenceEquality") // The map's identity tells whether the rules have changed.
    private void rebuild(RuleSource source) {
        long now = changes.intervalClock().nowMicros();
        Map<String, Rule> before = configured();
        Map<String, Rule> laid = changed.layOver(source, fixedIn(source), changes.rules(), now);
        Map<String, Rule> configured = source == source() && laid.equals(before) ? before : laid;
        before.keySet().stream()
                .filter(name -> !configured.containsKey(name))
                .forEach(name -> warnings.replace(name, List.of()));
        Map<String, ActiveRule> active = new LinkedHashMap<>();
        for (Rule rule : Stream.concat(configured.values().stream(), inline.values().stream())
                .toList()) {
            RuleChange change = changed.applied().get(rule.name());
            RuleOverrides overrides = RuleOverrides.of(
                    rule.isInline() ? rule : source.rules().get(rule.name()),
                    change == null ? Map.of() : change.inForceAt(now),
                    changes.overrides().get(rule.name()));
            active.put(rule.name(), activate(rule, overrides));
        }
        Map<String, ActiveRule> ever = new HashMap<>(snapshot.ever());
        ever.putAll(active);
        collectKeySources(configured);
        snapshot = new Snapshot(source, configured, active, ever, changed.applied(), new TreeMap<>(changed.problems()));
        warnings.replace("the changed rules", changed.problems().values());
        if (configured != before) {
            ruleListeners.forEach(listener -> listener.accept(configured));
        }
    }

    @GuardedBy("this")
    private ActiveRule activate(Rule rule, RuleOverrides overrides) {
        ActiveRule current = find(rule.name());
        boolean isSame = current != null && current.rule().equals(rule);
        // Leases and remembered refusals hang on a budget's identity, so an unchanged rule keeps its budgets.
        if (current != null && isSame && current.overrides().equals(overrides)) {
            return current;
        }
        activeListeners.forEach(listener -> listener.accept(rule));
        if (current != null && !isSame) {
            warnings.replace(rule.name(), List.of());
        }
        RuleKey key = current == null
                ? new RuleKey(rule, budgets.extensionsOf(rule), warnings)
                : current.key().of(rule, budgets);
        ActiveRule active = ActiveRule.of(rule, overrides, changes, budgets, countsOf(rule.name()), key);
        if (overrides.callers() != null) {
            checkOverridesOf(active);
        }
        return active;
    }

    @GuardedBy("this")
    private RuleCounts countsOf(String rule) {
        RuleCounts known = counts.get(rule);
        if (known != null) {
            return known;
        }
        RuleCounts fresh = new RuleCounts();
        countListeners.forEach(listener -> listener.accept(rule, fresh));
        counts.put(rule, fresh);
        return fresh;
    }
}
