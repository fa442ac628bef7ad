package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.insight.AllRules;
import dev.ratelimit.internal.insight.Insight;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.store.RuleCounts;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * All rules, with those that refuse most first.
 *
 * @param traffic null while insight is off, when the counts are this node's since it started
 */
record Ranking(List<Ranked> rules, @Nullable AllRules traffic) {

    record Ranked(ActiveRule active, AllRules.Counts counts) {
        String name() {
            return active.rule().name();
        }
    }

    static Ranking of(InsightOperations operations, @Nullable String window) {
        Insight insight = operations.insight();
        AllRules traffic = insight == null ? null : insight.allRules(operations.length(window));
        return new Ranking(
                operations.rulebook().all().stream()
                        .map(active -> new Ranked(
                                active,
                                traffic == null
                                        ? sinceStart(active.standard().counts())
                                        : traffic.totals()
                                                .getOrDefault(active.rule().name(), AllRules.Counts.NONE)))
                        .sorted(Comparator.comparingLong(
                                        (Ranked each) -> -each.counts().refused())
                                .thenComparingLong(each -> -each.counts().allowed())
                                .thenComparing(Ranked::name))
                        .toList(),
                traffic);
    }

    private static AllRules.Counts sinceStart(RuleCounts counts) {
        long inShadow = counts.of(RuleCounts.Outcome.SHADOW_REFUSED);
        return new AllRules.Counts(
                counts.of(RuleCounts.Outcome.ALLOWED),
                counts.of(RuleCounts.Outcome.REFUSED)
                        - counts.blocked()
                        + counts.of(RuleCounts.Outcome.SHED)
                        + counts.of(RuleCounts.Outcome.UNAVAILABLE)
                        + inShadow,
                inShadow > 0);
    }

    /** How many requests blocks have refused, which count under no rule. Null while insight is off. */
    @Nullable
    Long blocked() {
        return traffic == null
                ? null
                : traffic.totals()
                        .getOrDefault(Insight.BLOCKS, AllRules.Counts.NONE)
                        .refused();
    }

    List<Ranked> withTraffic() {
        return rules.stream().filter(each -> each.counts().requests() > 0).toList();
    }

    List<String> notes() {
        return traffic == null ? new ArrayList<>() : InsightOperations.notesOn(traffic.source());
    }
}
