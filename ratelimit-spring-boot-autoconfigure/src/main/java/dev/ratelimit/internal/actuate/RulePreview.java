package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.changes.Changes;
import dev.ratelimit.internal.changes.RuleHistory;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.RuleChange;
import dev.ratelimit.internal.rulebook.RuleSource;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.time.MicroClock;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A change of a rule before it is made. One dry run gives the settings, the YAML and the limits that past traffic is put to,
 * so they can't differ from each other, or from the change.
 */
record RulePreview(Admin admin, Replay replay, NestedField nested, Times times) {
    /** Past traffic has been matched, keyed and costed already, so it can't be put to a change of these. */
    private static final Set<String> OF_THE_COUNTING = Set.of(
            "match",
            "except",
            "when",
            "key",
            "missing-key",
            "plan",
            "cost",
            "costs",
            "count",
            "failure-statuses",
            "reset-on-success",
            "exempt",
            "stage",
            "scope");

    Map<String, Object> of(PageViews.Query query) {
        String name = query.ruleName();
        Change change = Change.ofCode("", times.lifetime(query.expiresIn(), null));
        String settings = Objects.toString(query.settings(), "{}");
        Changes.History history = query.restore() != null
                ? admin.restoreRule(name, Overview.numberOf("restore", query.restore()), null, true, change)
                : "override".equals(query.action())
                        ? admin.previewOverride(name, nested.map(settings), change)
                        : admin.changeRule(name, nested.map(settings), null, true, change);
        Map<String, Object> view = new RuleOperations(admin).result(history, true);
        view.remove("history");
        view.put("replay", replayOf(name, history, query.window()));
        return view;
    }

    private Map<String, Object> replayOf(String name, Changes.History history, @Nullable String window) {
        Rulebook rulebook = admin.rulebook();
        ActiveRule before = rulebook.find(name);
        if (before == null) {
            return Replay.unknown("A new rule has no past traffic. Apply it in shadow to see whom it would refuse.");
        }
        Map<String, List<String>> after = rulebook.source()
                .merged(
                        name,
                        history.versions()
                                .latest()
                                .inForceAt(history.nowMicros())
                                .values());
        if (before.rule().isInline()) {
            List<String> limit = after.get(RuleChange.LIMIT);
            Rule rule = before.rule();
            return replay.ofRule(
                    before, rule, limit == null ? rule.limits() : rule.readLimits(String.join(", ", limit)), window);
        }
        if (after.isEmpty()) {
            return Replay.unknown("The rule is not in the configuration, so this removes it.");
        }
        RuleChange applied = rulebook.applied().get(name);
        Map<String, List<String>> now = rulebook.source()
                .merged(
                        name,
                        applied == null
                                ? List.of()
                                : applied.inForceAt(admin.changes().replica().nowMicros())
                                        .values());
        if (countsOtherwise(now, after)) {
            return Replay.unknown(
                    "This changes what the rule counts, so past traffic can't tell whom it would refuse.");
        }
        long fromMicros =
                history.nowMicros() - MicroClock.micros(replay.insight().length(window));
        if (settingsSince(fromMicros, name, history).stream().anyMatch(earlier -> countsOtherwise(earlier, after))) {
            return Replay.unknown("What the rule counts was changed in this time, so past traffic can't tell whom it"
                    + " would refuse. Choose a shorter time range, or wait.");
        }
        Rule rule = rulebook.source().reader().apply(name, after);
        return replay.ofRule(before, rule, rule.limits(), window);
    }

    /** The settings of each version that the rule has had since then. The deployed ones precede the first. */
    private List<Map<String, List<String>>> settingsSince(long fromMicros, String name, Changes.History history) {
        RuleSource source = admin.rulebook().source();
        List<Map<String, List<String>>> all = new ArrayList<>();
        for (RuleHistory.Version version : history.versions().versions()) {
            long atMicros = Math.max(fromMicros, version.atMicros());
            all.add(source.merged(name, version.change().inForceAt(atMicros).values()));
            if (version.atMicros() <= fromMicros) {
                return all;
            }
        }
        all.add(source.merged(name, List.of()));
        return all;
    }

    /** A rule that didn't exist has counted nothing. */
    private static boolean countsOtherwise(Map<String, List<String>> one, Map<String, List<String>> other) {
        return !one.isEmpty()
                && Stream.concat(one.keySet().stream(), other.keySet().stream())
                        .anyMatch(setting -> OF_THE_COUNTING.contains(setting.split("\\.", 2)[0])
                                && !Objects.equals(one.get(setting), other.get(setting)));
    }
}
