package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.http.PriorityRoutes;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Count;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Scope;
import dev.ratelimit.internal.rule.Sharing;
import dev.ratelimit.internal.settings.RuleProperties;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads a rule's {@code priorities}, {@code fair-by} and {@code weights}, and checks them and an adaptive limit against the rest.
 *
 * @param routes reads the routes of the setting that it is given
 */
record SharingReader(String prefix, RuleProperties typed, BiFunction<String, List<String>, List<Route>> routes) {
    private static final Pattern PLAN = Pattern.compile("(?i)plan ?: ?(.+)");

    @Nullable
    Sharing read(KeyParts keyParts, boolean plansAreKnown) {
        String fairBy = Values.optional(typed.fairBy());
        RuleProperties.Priorities priorities =
                Objects.requireNonNullElse(typed.priorities(), new RuleProperties.Priorities(null, null));
        Map<String, Integer> weights = new HashMap<>();
        Values.entries(typed.weights()).forEach((plan, text) -> {
            long weight = Values.whole(prefix + "weights." + plan, text, 1, Sharing.MAX_WEIGHT);
            weights.putIfAbsent(plan.toLowerCase(Locale.ROOT), (int) weight);
        });
        KeyPart sharer = fairBy == null ? null : Values.read(prefix + "fair-by", () -> keyParts.parse(fairBy));
        Sharing.Priority critical = priority("critical", priorities.critical());
        Sharing.Priority low = priority("low", priorities.low());
        refuseIf(
                fairBy == null && !weights.isEmpty(),
                "weights",
                "Nothing says who has the shares.",
                "Add fair-by, such as claim:org.");
        boolean namesPlans = Stream.of(weights.keySet(), critical.plans(), low.plans())
                .flatMap(Set::stream)
                .anyMatch(plan -> !plan.equals(Rule.ANONYMOUS_PLAN));
        refuseIf(
                namesPlans && !plansAreKnown,
                weights.isEmpty() ? "priorities" : "weights",
                "Nothing says which plan a caller has.",
                "Set ratelimit.plan, such as claim:plan or bean:NAME.");
        List<String> both =
                low.entries().stream().filter(critical.entries()::contains).toList();
        refuseIf(!both.isEmpty(), "priorities", both + " is both critical and low.", "Keep it in one of them.");
        boolean isShared = fairBy != null
                || !critical.entries().isEmpty()
                || !low.entries().isEmpty();
        return isShared ? new Sharing(sharer, Map.copyOf(weights), critical, low) : null;
    }

    private Sharing.Priority priority(String name, @Nullable List<String> items) {
        List<String> entries = Values.items(items);
        Set<String> plans = new HashSet<>();
        List<String> others = new ArrayList<>();
        for (String entry : entries) {
            Matcher plan = PLAN.matcher(entry);
            if (plan.matches()) {
                plans.add(plan.group(1).toLowerCase(Locale.ROOT));
            } else {
                others.add(entry);
            }
        }
        List<Route> parsed = routes.apply("priorities." + name, others);
        return new Sharing.Priority(
                entries, Set.copyOf(plans), parsed.isEmpty() || !RuleReader.WEB ? null : PriorityRoutes.of(parsed));
    }

    void check(Rule rule) {
        refuseIf(
                rule.plans().values().stream().anyMatch(Rule::isAdaptive),
                "plans",
                "A plan can't have an adaptive limit.",
                "Write limit: adaptive, and favour plans with weights or priorities.");
        Map<String, Boolean> misfits = new LinkedHashMap<>();
        if (rule.isAdaptive()) {
            refuseIf(
                    typed.key() != null,
                    "key",
                    "An adaptive rule has one pool for each node, so it takes no key.",
                    "Remove it. To share the pool between callers, write fair-by.");
            misfits.put("plans", !rule.plans().isEmpty());
            misfits.put("max-wait", !rule.maxWait().isZero());
            misfits.put("algorithm", rule.algorithm() != Algorithm.TOKEN_BUCKET);
            misfits.put("count", rule.count() != Count.ALL);
            misfits.put("cost", rule.cost() != 1 || !rule.costs().isEmpty());
        }
        if (rule.isAdaptive() || rule.sharing() != null) {
            misfits.put("ban", !rule.ban().isZero());
            misfits.put("lease", !rule.lease().isZero());
            misfits.put("reset-on-success", rule.resetOnSuccess());
            misfits.put("scope", rule.scope() == Scope.GLOBAL);
        }
        misfits.forEach((setting, isSet) -> refuseIf(
                isSet,
                setting,
                "It doesn't go with " + (rule.isAdaptive() ? "an adaptive limit." : "fair-by or priorities."),
                "Remove it, or move it to a rule of its own."));
        KeyPart fairBy = rule.fairBy();
        refuseIf(
                fairBy != null && (rule.key().contains(fairBy) || KeyPart.GLOBAL_KEY.contains(fairBy)),
                "fair-by",
                "Each budget would have one caller, so there is nothing to share.",
                "Write key: global for the budget, and name the callers in fair-by.");
    }

    private void refuseIf(boolean wrong, String setting, String problem, String fix) {
        if (wrong) {
            throw Values.invalid(prefix + setting, problem, fix);
        }
    }
}
