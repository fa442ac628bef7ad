package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.changes.Changes;
import dev.ratelimit.internal.insight.Step;
import dev.ratelimit.internal.insight.Window;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.CallerOverride;
import dev.ratelimit.internal.rulebook.CallerTable;
import dev.ratelimit.internal.rulebook.Rulebook;
import java.util.List;
import java.util.Map;

/** One rule on the page: its settings, versions and overrides, and its traffic. */
record RuleView(Operations operations, InsightOperations insight) {
    private static final int OVERRIDES_SHOWN = 20;

    static Map<String, Object> summaryOf(ActiveRule active, Rulebook rulebook) {
        Rule rule = active.rule();
        return Views.of(
                "rule", rule.name(),
                "mode", Text.spell(active.mode()),
                "limit", Views.limits(active.limits()),
                "key", keysOf(rule, rulebook),
                "plans", rule.plans().size(),
                "billed", BilledRule.isBilled(rule),
                "countsFailedLogins", rule.countsRejections(),
                "changed", rulebook.applied().containsKey(rule.name()));
    }

    /** Each key that the rule is used with, as a list of its parts. */
    static List<List<String>> keysOf(Rule rule, Rulebook rulebook) {
        return rulebook.keysOf(rule).stream()
                .map(key -> key.stream()
                        .map(part -> part.isEmpty() ? Caller.Value.GIVEN : new KeyPart(part).toString())
                        .toList())
                .distinct()
                .toList();
    }

    Map<String, Object> settings(String name) {
        Rulebook rulebook = operations.rulebook();
        Map<String, Object> view;
        try {
            view = new RuleOperations(operations.admin()).one(name);
        } catch (InvalidSettingException e) {
            // Its own fix would list all the rules.
            throw new InvalidSettingException(e.problem(), "Look for it in the overview.");
        }
        ActiveRule active = rulebook.find(name);
        view.put("exists", active != null);
        view.put("configured", rulebook.source().rules().containsKey(name));
        if (active != null) {
            Changes changes = operations.admin().changes();
            CallerTable<CallerOverride> overrides =
                    changes.replica().overrides().get(name);
            view.putAll(summaryOf(active, rulebook));
            view.putAll(Views.of(
                    "ofAnnotation",
                    active.rule().isInline(),
                    "algorithm",
                    Text.spell(active.rule().algorithm()),
                    "overrideCount",
                    overrides == null ? 0 : overrides.size(),
                    "overrides",
                    overrides == null
                            ? List.of()
                            : new OverrideViews(changes).ofCallers(name, overrides.digestsAfter("", OVERRIDES_SHOWN))));
        }
        return view;
    }

    /** The busiest minute says nothing of what a day's limit should be. An allowance stays beside what is suggested. */
    private boolean hasLongerLimit(Rule rule, Window window) {
        long stepMicros = (window.step() == Step.MINUTE ? 60 : 3600) * Limit.SECOND_MICROS;
        return !BilledRule.isBilled(rule)
                && operations.rulebook().get(rule.name()).limits().stream()
                        .anyMatch(limit -> limit.periodMicros() > stepMicros);
    }

    Map<String, Object> traffic(PageViews.Query query) {
        Rule rule = operations.rulebook().get(query.ruleName()).rule();
        Window window = insight.window(rule.name(), query.window());
        Map<String, Object> view = insight.top(rule, window, InsightOperations.orderOf(query.by()));
        view.put("hasShadow", window.hasShadow());
        // A limit on guesses is chosen for safety, and not to fit the traffic.
        if (!rule.isAdaptive() && !rule.isDivided() && !rule.limitsGuesses() && !hasLongerLimit(rule, window)) {
            view.putAll(InsightOperations.suggest(rule, window));
        }
        return view;
    }
}
