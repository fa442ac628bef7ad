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
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Holds the rules that are in force, each compiled into an {@link ActiveRule}.
 *
 * <p>A rule comes from the configuration or from an annotation that states its own limit, and an operator's overrides
 * are laid over it. Requests read one immutable snapshot and take no lock. Each change (a reload, an override or a new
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
    private Map<String, RuleOverrides> overrides = Map.of();

    @GuardedBy("this")
    private final Set<String> rulesWithIgnoredOverrides = new HashSet<>();

    private volatile Snapshot snapshot = new Snapshot(Map.of(), Map.of(), Map.of());

    /** {@code ever} also has the rules that a reload has removed, as they last stood. */
    private record Snapshot(
            Map<String, Rule> configured, Map<String, ActiveRule> active, Map<String, ActiveRule> ever) {}

    public Rulebook(Map<String, Rule> configured, Budgets budgets, Warnings warnings) {
        this.budgets = budgets;
        this.warnings = warnings;
        rebuild(configured);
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

    /** The rules from configuration. The map is replaced, never changed, so its identity tells of a reload. */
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

    /** Checks the configured rules now, and again before each reload. */
    public synchronized void require(String owner, Consumer<Map<String, Rule>> requirement) {
        requirement.accept(configured());
        requirements.put(owner, requirement);
    }

    public synchronized void reload(Map<String, Rule> rules) {
        requirements.values().forEach(requirement -> requirement.accept(rules));
        configured().keySet().stream()
                .filter(name -> !rules.containsKey(name))
                .forEach(name -> warnings.replace(name, List.of()));
        rebuild(rules);
        ruleListeners.forEach(listener -> listener.accept(rules));
    }

    /** Tells the listener of the configured rules, now and after each reload. */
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
            rebuild(configured());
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

    synchronized void override(Map<String, RuleOverrides> byRule) {
        overrides = byRule;
        rebuild(configured());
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
    private void rebuild(Map<String, Rule> configured) {
        Map<String, ActiveRule> active = new LinkedHashMap<>();
        configured.values().forEach(rule -> active.put(rule.name(), activate(rule)));
        inline.values().forEach(rule -> active.put(rule.name(), activate(rule)));
        Map<String, ActiveRule> ever = new HashMap<>(snapshot.ever());
        ever.putAll(active);
        collectKeySources(configured);
        snapshot = new Snapshot(configured, active, ever);
    }

    @GuardedBy("this")
    private ActiveRule activate(Rule rule) {
        RuleOverrides wanted = overrides.getOrDefault(rule.name(), RuleOverrides.NONE);
        ActiveRule current = find(rule.name());
        // Leases and remembered refusals hang on a budget's identity, so an unchanged rule keeps its budgets.
        if (current != null
                && current.rule().equals(rule)
                && current.overrides().equals(wanted)
                && !rulesWithIgnoredOverrides.contains(rule.name())) {
            return current;
        }
        activeListeners.forEach(listener -> listener.accept(rule));
        RuleCounts ruleCounts = countsOf(rule.name());
        boolean isSame = current != null && current.rule().equals(rule);
        if (current != null && !isSame) {
            warnings.replace(rule.name(), List.of());
        }
        RuleKey key =
                current != null && isSame ? current.key() : new RuleKey(rule, budgets.extensionsOf(rule), warnings);
        List<String> problems = new ArrayList<>();
        RuleOverrides fitting = wanted.fitting(
                rule,
                problem -> problems.add("An override of rule '" + rule.name() + "' no longer fits it, and is ignored: "
                        + problem.getMessage() + " Or delete it through the endpoint."));
        if (problems.isEmpty()) {
            rulesWithIgnoredOverrides.remove(rule.name());
        } else {
            rulesWithIgnoredOverrides.add(rule.name());
        }
        if (current != null || !problems.isEmpty()) {
            warnings.replace(
                    "overrides of " + rule.name(), problems.stream().limit(1).toList());
        }
        return ActiveRule.of(rule, fitting, budgets, ruleCounts, key);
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
