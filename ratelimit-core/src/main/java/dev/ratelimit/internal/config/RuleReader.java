package dev.ratelimit.internal.config;

import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Count;
import dev.ratelimit.internal.rule.FailureStatuses;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.LimitGrammar;
import dev.ratelimit.internal.rule.MissingKey;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.RuleExtension;
import dev.ratelimit.internal.rule.SecuritySide;
import dev.ratelimit.internal.rule.StoreName;
import dev.ratelimit.internal.rule.Text;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Turns one rule's settings into a rule, or says what is wrong with them. It reads what every rule has. Each feature
 * outside the core reads its own settings through a {@link FeatureReader}.
 */
public record RuleReader(RuleSettings.Application application, List<FeatureReader> features) {
    static final Duration YEAR = Duration.ofDays(366);

    private static final Pattern NAME = Pattern.compile("[A-Za-z0-9][\\w.-]{0,63}");
    private static final Pattern PERCENT = Pattern.compile("(100|[1-9]\\d?) ?%");
    private static final int MAX_KEY_PARTS = 8;

    /** {@code typed} is by the names of the YAML, such as {@code max-wait} and {@code plans.pro}. */
    public Rule read(String name, Map<String, List<String>> typed) {
        checkName(name);
        RuleSettings settings = withDefaults(new RuleSettings(name, typed, Map.of(), application));
        settings.refuseIf(
                settings.items("limit").isEmpty(),
                "limit",
                "It is missing.",
                "Give a limit such as 100/min, or unlimited.");
        Rule rule = read(
                settings,
                features.stream()
                        .map(feature -> feature.read(settings))
                        .filter(Objects::nonNull)
                        .toList());
        features.forEach(feature -> feature.check(rule, settings));
        check(rule, settings);
        return rule;
    }

    public static void checkName(String name) {
        if (!NAME.matcher(name).matches()) {
            throw Values.invalid(
                    "rules",
                    Text.quote(name) + " is not a rule's name.",
                    "Use up to 64 letters, digits, dashes and underscores.");
        }
    }

    private RuleSettings withDefaults(RuleSettings typed) {
        Map<String, String> defaults = new HashMap<>(Map.of("key", "user | ip", "cost", "1"));
        features.forEach(feature -> defaults.putAll(feature.defaults(typed)));
        if (typed.is("algorithm", "leaky-bucket")) {
            defaults.put("max-wait", "1s");
        }
        return new RuleSettings(typed.rule(), typed.typed(), defaults, application);
    }

    private Rule read(RuleSettings settings, List<RuleExtension> extensions) {
        Algorithm algorithm = settings.choice("algorithm", Algorithm.TOKEN_BUCKET);
        // The other features check the limits later, so that they can name their own setting.
        List<RuleExtension> counting = extensions.stream()
                .filter(RuleExtension.Counting.class::isInstance)
                .toList();
        Function<String, List<Limit>> limits = name -> settings.read(
                name, () -> LimitGrammar.limits(String.join(", ", settings.items(name)), algorithm, counting));
        Map<String, List<Limit>> plans = new LinkedHashMap<>();
        settings.namesUnder("plans")
                .forEach(plan -> plans.putIfAbsent(plan.toLowerCase(Locale.ROOT), limits.apply("plans." + plan)));
        settings.checkPlans("plans", plans.keySet());
        Stream<String> favoured = extensions.stream()
                .flatMap(each ->
                        each instanceof RuleExtension.Dividing divided ? divided.plans().stream() : Stream.empty());
        List<String> allPlans =
                Stream.concat(plans.keySet().stream(), favoured).distinct().toList();
        return new Rule(
                settings.rule(),
                settings.rule(),
                settings.routes("match", settings.items("match")),
                settings.routes("except", settings.items("except")),
                ConditionReader.when(settings),
                key(settings),
                limits.apply("limit"),
                algorithm,
                settings.duration("max-wait", LimitGrammar.MAX_WAIT),
                new PlanReader(settings).read(allPlans),
                Map.copyOf(plans),
                settings.whole("cost", 0, Limit.MAX_COUNT),
                costs(settings),
                settings.choice("count", Count.ALL),
                settings.is("reset-on-success", "true"),
                settings.duration("ban", YEAR),
                ConditionReader.exempt(settings),
                settings.choice("mode", Mode.ENFORCE),
                settings.choice("on-failure", application.onFailure()),
                settings.choice("missing-key", MissingKey.ADDRESS),
                failureStatuses(settings),
                notifyAt(settings),
                settings.choice("stage", SecuritySide.class),
                showsQuota(settings),
                settings.choice("store", StoreName.class),
                extensions);
    }

    private static void check(Rule rule, RuleSettings settings) {

        settings.refuseIf(
                rule.match().isEmpty() && !rule.except().isEmpty(),
                "except",
                "There is no match to make an exception from.",
                "Add match, such as /**.");
        settings.refuseIf(
                rule.stage() != null && rule.match().isEmpty(),
                "stage",
                "The rule has no match, so no filter applies it.",
                "Add match, or remove it.");
        if (rule.stage() == SecuritySide.BEFORE_SECURITY) {
            settings.refuseIf(
                    rule.allSources().anyMatch(KeySource::isOfTheLogin) || rule.choosesByLogin(),
                    "stage",
                    "A user, a claim, a plan or a role is known only after Spring Security, and the rule's key is "
                            + rule.key() + ".",
                    "Remove the stage, or use a key that needs no login, such as [login-name, ip].");
        }
        settings.check("cost", () -> rule.checkAffordable(rule.cost()));
        rule.costs().forEach((method, cost) -> settings.check("costs." + method, () -> rule.checkAffordable(cost)));

        settings.refuseIf(
                !rule.notifyAt().isEmpty()
                        && (rule.algorithm() == Algorithm.LEAKY_BUCKET || rule.hasOnlyConcurrencyLimits()),
                "notify-at",
                "A leaky bucket or a concurrency limit has no quota to use up.",
                "Remove it, or put it on a rule that has a rate, such as 1000/day, and is no leaky-bucket.");
        settings.refuseIf(
                rule.failureStatuses() != null && !rule.countsOutcome(),
                "failure-statuses",
                "The rule counts every request, however it ends.",
                "Set count: failures or count: successes, or remove it.");
    }

    private List<KeyPart> key(RuleSettings settings) {
        List<String> parts = settings.items("key");
        settings.refuseIf(
                parts.isEmpty() || parts.size() > MAX_KEY_PARTS,
                "key",
                "It has " + parts.size() + " parts.",
                "Give 1 to " + MAX_KEY_PARTS
                        + ", such as header:X-API-Key. YAML reads # as a comment; SpEL belongs in @RateLimited.");
        return settings.read(
                "key", () -> parts.stream().map(application::keyPart).toList());
    }

    private static boolean showsQuota(RuleSettings settings) {
        String text = settings.text("headers");
        if (text != null && !text.equalsIgnoreCase("none")) {
            throw settings.invalid(
                    "headers",
                    Text.quote(text) + " is not none.",
                    "Write none, or remove it. The style of the headers is set in ratelimit.headers.");
        }
        return text == null;
    }

    private static @Nullable FailureStatuses failureStatuses(RuleSettings settings) {
        List<String> entries = settings.items("failure-statuses");
        return entries.isEmpty() ? null : settings.read("failure-statuses", () -> FailureStatuses.parse(entries));
    }

    private static List<Integer> notifyAt(RuleSettings settings) {
        Set<Integer> percents = new TreeSet<>();
        for (String text : settings.items("notify-at")) {
            Matcher percent = PERCENT.matcher(text);
            // A bare 80 may be meant as 80 units.
            settings.refuseIf(
                    !percent.matches(),
                    "notify-at",
                    Text.quote(text) + " is not a percentage.",
                    "Write whole ones from 1% to 100%, as in [80%, 100%].");
            percents.add(Integer.valueOf(percent.group(1)));
        }
        return List.copyOf(percents);
    }

    private static Map<String, Long> costs(RuleSettings settings) {
        Map<String, Long> costs = new TreeMap<>();
        settings.namesUnder("costs")
                .forEach(method -> costs.putIfAbsent(
                        settings.read("costs", () -> Route.httpMethod(method)),
                        settings.whole("costs." + method, 0, Limit.MAX_COUNT)));
        return costs.isEmpty() ? Map.of() : costs;
    }
}
