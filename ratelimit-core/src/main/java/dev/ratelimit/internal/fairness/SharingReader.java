package dev.ratelimit.internal.fairness;

import dev.ratelimit.internal.config.FeatureReader;
import dev.ratelimit.internal.config.RuleSettings;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Reads a rule's {@code priorities}, {@code fair-by} and {@code weights}, and refuses the settings that can't go with
 * them.
 *
 * @param routeTests gives null in an application that serves no HTTP
 */
public record SharingReader(Function<List<Route>, Sharing.@Nullable RouteTest> routeTests) implements FeatureReader {
    private static final Pattern PLAN = Pattern.compile("(?i)plan ?: ?(.+)");

    @Override
    public Map<String, String> defaults(RuleSettings settings) {
        return settings.text("fair-by") == null ? Map.of() : Map.of("key", "global");
    }

    @Override
    public @Nullable Sharing read(RuleSettings settings) {
        String fairBy = settings.text("fair-by");
        Map<String, Integer> weights = new HashMap<>();
        settings.namesUnder("weights")
                .forEach(plan -> weights.putIfAbsent(
                        plan.toLowerCase(Locale.ROOT), (int) settings.whole("weights." + plan, 1, Sharing.MAX_WEIGHT)));
        KeyPart sharer = fairBy == null
                ? null
                : settings.read("fair-by", () -> settings.application().keyPart(fairBy));
        Sharing.Priority critical = priority("priorities.critical", settings);
        Sharing.Priority low = priority("priorities.low", settings);
        settings.refuseIf(
                fairBy == null && !weights.isEmpty(),
                "weights",
                "Weights set the size of each caller's share, but the rule has no fair-by to tell callers apart.",
                "Add fair-by, such as claim:org.");
        settings.checkPlans("weights", weights.keySet());
        settings.checkPlans("priorities", critical.plans());
        settings.checkPlans("priorities", low.plans());
        List<String> both =
                low.entries().stream().filter(critical.entries()::contains).toList();
        settings.refuseIf(
                !both.isEmpty(), "priorities", both + " is both critical and low.", "Keep it in one of them.");
        boolean isShared = fairBy != null
                || !critical.entries().isEmpty()
                || !low.entries().isEmpty();
        return isShared ? new Sharing(sharer, Map.copyOf(weights), critical, low) : null;
    }

    private Sharing.Priority priority(String name, RuleSettings settings) {
        Set<String> plans = new HashSet<>();
        List<String> others = new ArrayList<>();
        for (String entry : settings.items(name)) {
            Matcher plan = PLAN.matcher(entry);
            if (plan.matches()) {
                plans.add(plan.group(1).toLowerCase(Locale.ROOT));
            } else {
                others.add(entry);
            }
        }
        List<Route> routes = settings.routes(name, others);
        settings.refuseIf(
                routes.stream().anyMatch(Route::isBeyondHttp),
                name,
                "Only a route of HTTP can have a priority.",
                "Give it by plan:NAME, or write a rule of its own.");
        return new Sharing.Priority(
                settings.items(name), Set.copyOf(plans), routes, routes.isEmpty() ? null : routeTests.apply(routes));
    }

    @Override
    public void check(Rule rule, RuleSettings settings) {
        if (rule.isDivided()) {
            settings.refuseBeside("fair-by or priorities", rule, "ban", "lease", "reset-on-success", "scope");
        }
        KeyPart fairBy = rule.dividedBy();
        settings.refuseIf(
                fairBy != null && (rule.key().contains(fairBy) || KeyPart.GLOBAL_KEY.contains(fairBy)),
                "fair-by",
                "It must tell apart callers who share one limit, so it can't be global or a part of the rule's key.",
                "Write key: global for one shared limit, and name the callers in fair-by, as in fair-by: claim:org.");
    }
}
