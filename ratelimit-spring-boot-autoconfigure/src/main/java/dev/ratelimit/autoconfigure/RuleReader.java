package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.http.Networks;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Count;
import dev.ratelimit.internal.rule.Exemption;
import dev.ratelimit.internal.rule.FailureStatuses;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.LimitGrammar;
import dev.ratelimit.internal.rule.MissingKey;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Scope;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.settings.RuleProperties;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.util.ClassUtils;
import org.springframework.util.StringUtils;

/** Turns one rule's properties into a rule, or says what is wrong with them. */
record RuleReader(
        String name,
        String prefix,
        RuleProperties typed,
        Settings settings,
        @Nullable BilledRule extension) {
    private static final int MAX_RULES = 10_000;

    private static final Pattern NAME = Pattern.compile("[A-Za-z0-9][\\w.-]{0,63}");
    private static final Pattern PERCENT = Pattern.compile("(100|[1-9]\\d?) ?%");
    private static final int MAX_KEY_PARTS = 8;
    private static final Duration YEAR = Duration.ofDays(366);
    static final boolean WEB =
            ClassUtils.isPresent("org.springframework.web.util.pattern.PathPattern", RuleReader.class.getClassLoader());

    static Map<String, Rule> readAll(ConfigurableEnvironment environment, Settings settings) {
        Collection<String> names = PropertyNames.check(environment);
        if (names.size() > MAX_RULES) {
            throw Values.invalid("rules", "There are " + names.size() + " rules.", "Use at most " + MAX_RULES + ".");
        }
        Map<String, RuleProperties> bound = new RuleBinder(environment).bind(names);
        Map<String, Rule> rules = new LinkedHashMap<>();
        for (String name : names) {
            RuleProperties typed = bound.get(PropertyNames.uniform(name));
            if (!NAME.matcher(name).matches()) {
                throw Values.invalid(
                        "rules",
                        Text.quote(name) + " is not a rule's name.",
                        "Use up to 64 letters, digits, dashes and underscores.");
            }
            String prefix = "rules." + name + ".";
            if (typed == null || Values.items(typed.limit()).isEmpty()) {
                throw Values.invalid(prefix + "limit", "It is missing.", "Give a limit such as 100/min, or unlimited.");
            }
            rules.put(
                    name,
                    new RuleReader(name, prefix, typed, settings, BillingSettings.read(name, typed, prefix, settings))
                            .read());
        }
        return rules;
    }

    private Rule read() {

        List<String> exempt = Values.items(typed.exempt());
        SharingReader sharing = new SharingReader(prefix, typed, this::routes);
        List<Limit> limits = limits("limit", typed.limit());
        List<KeyPart> key = key(Rule.isAdaptive(limits) || Values.optional(typed.fairBy()) != null);
        Rule rule = new Rule(
                name,
                name,
                routes("match", typed.match()),
                routes("except", typed.except()),
                key,
                limits,
                typed.algorithm(),
                maxWait(),
                plans(),
                Values.whole(prefix + "cost", typed.cost(), 0, Limit.MAX_COUNT),
                costs(),
                typed.count(),
                typed.resetOnSuccess(),
                duration("ban", typed.ban(), YEAR),
                exempt.isEmpty()
                        ? null
                        : Values.read(prefix + "exempt", () -> Exemption.parse(exempt, Networks::parse)),
                typed.mode(),
                Objects.requireNonNullElse(typed.onFailure(), settings.typed().onFailure()),
                duration("lease", typed.lease(), Duration.ofMinutes(1)),
                typed.scope(),
                typed.billed() && typed.missingKey() == null ? MissingKey.REFUSE : LoginSettings.missingKey(typed, key),
                failureStatuses(),
                notifyAt(),
                sharing.read(settings.keyParts(), settings.plan() != null),
                typed.stage(),
                showsQuota(),
                typed.store(),
                extension);
        if (extension != null) {
            BillingSettings.check(rule, prefix, settings);
        }
        LoginSettings.check(rule, prefix);
        sharing.check(rule);
        if (rule.isAdaptive() && rule.store() != null) {
            throw Values.invalid(
                    prefix + "store", "An adaptive limit is each node's own, and stores nothing.", "Remove it.");
        }
        if (rule.match().isEmpty() && !rule.except().isEmpty()) {
            throw Values.invalid(
                    prefix + "except", "There is no match to make an exception from.", "Add match, such as /**.");
        }
        check("cost", () -> rule.checkAffordable(rule.cost()));
        rule.costs().forEach((method, cost) -> check("costs." + method, () -> rule.checkAffordable(cost)));
        List<Limit> allLimits = rule.allLimits();
        check("limit", () -> rule.checkFitForLogins(allLimits));
        check("lease", () -> rule.checkLeasable(allLimits));
        if (rule.exemptsLogins() && !Principals.SECURITY) {
            throw Values.invalid(
                    prefix + "exempt",
                    "Roles and authorities come from Spring Security, which is missing.",
                    "Add it, or exempt by address.");
        }
        if (!rule.notifyAt().isEmpty()
                && (rule.algorithm() == Algorithm.LEAKY_BUCKET || rule.hasOnlyConcurrencyLimits())) {
            throw Values.invalid(
                    prefix + "notify-at",
                    "A leaky bucket or a concurrency limit has no quota to use up.",
                    "Put it on a rule with a rate under another algorithm.");
        }
        if (rule.scope() == Scope.GLOBAL) {
            checkDivisible(allLimits);
        }
        return rule;
    }

    private void check(String setting, Runnable check) {
        Values.read(prefix + setting, () -> {
            check.run();
            return true;
        });
    }

    private List<Route> routes(String setting, @Nullable List<String> items) {
        List<String> whole = new ArrayList<>();
        for (String item : Values.items(items)) {
            int last = whole.size() - 1;
            // The binder splits at every comma, also the one in {id:\d{1,9}}.
            if (last >= 0
                    && StringUtils.countOccurrencesOf(whole.get(last), "{")
                            > StringUtils.countOccurrencesOf(whole.get(last), "}")) {
                whole.set(last, whole.get(last) + "," + item);
            } else {
                whole.add(item);
            }
        }
        List<Route> routes = Values.read(
                prefix + setting, () -> whole.stream().map(Route::parse).toList());
        if (setting.startsWith("priorities") && routes.stream().anyMatch(Route::isBeyondHttp)) {
            throw Values.invalid(
                    prefix + setting,
                    "Only a route of HTTP can have a priority.",
                    "Give it by plan:NAME, or write a rule of its own.");
        }
        if (WEB) {
            check(
                    setting,
                    () -> routes.stream()
                            .filter(route -> !route.isBeyondHttp())
                            .forEach(route -> RouteIndex.compile(route)));
        }
        return routes;
    }

    private List<KeyPart> key(boolean isShared) {
        if (typed.key() == null) {
            return isShared
                    ? KeyPart.GLOBAL_KEY
                    : typed.count() == Count.FAILED_LOGINS ? KeyPart.LOGIN_KEY : KeyPart.DEFAULT_KEY;
        }
        List<String> parts = Values.items(typed.key());
        if (parts.isEmpty() || parts.size() > MAX_KEY_PARTS) {
            throw Values.invalid(
                    prefix + "key",
                    "It has " + parts.size() + " parts.",
                    "Give 1 to " + MAX_KEY_PARTS
                            + ", such as header:X-API-Key. YAML reads # as a comment; SpEL belongs in @RateLimited.");
        }
        return Values.read(
                prefix + "key",
                () -> parts.stream().map(settings.keyParts()::parse).toList());
    }

    private List<Limit> limits(String setting, @Nullable List<String> items) {
        return Values.read(
                prefix + setting,
                () -> LimitGrammar.limits(String.join(", ", Values.items(items)), typed.algorithm(), extension));
    }

    private boolean showsQuota() {
        String text = Values.optional(typed.headers());
        if (text != null && !text.equalsIgnoreCase("none")) {
            throw Values.invalid(
                    prefix + "headers",
                    Text.quote(text) + " is not none.",
                    "Write none, or remove it. The style of the headers is set in ratelimit.headers.");
        }
        return text == null;
    }

    private Duration maxWait() {
        String text = Values.optional(typed.maxWait());
        String byDefault = typed.algorithm() == Algorithm.LEAKY_BUCKET
                ? "1s"
                : typed.count() == Count.FAILED_LOGINS ? "30s" : null;
        return duration("max-wait", text == null ? byDefault : text, LimitGrammar.MAX_WAIT);
    }

    private @Nullable FailureStatuses failureStatuses() {
        List<String> entries = Values.items(typed.failureStatuses());
        if (entries.isEmpty()) {
            return null;
        }
        if (typed.count() == Count.ALL && !typed.resetOnSuccess()) {
            throw Values.invalid(
                    prefix + "failure-statuses",
                    "The rule counts every request, however it ends.",
                    "Set count: failures or count: successes, or remove it.");
        }
        return Values.read(prefix + "failure-statuses", () -> FailureStatuses.parse(entries));
    }

    private List<Integer> notifyAt() {
        Set<Integer> percents = new TreeSet<>();
        for (String text : Values.items(typed.notifyAt())) {
            Matcher percent = PERCENT.matcher(text);
            // A bare 80 may be meant as 80 units.
            if (!percent.matches()) {
                throw Values.invalid(
                        prefix + "notify-at",
                        Text.quote(text) + " is not a percentage.",
                        "Write whole ones from 1% to 100%, as in [80%, 100%].");
            }
            percents.add(Integer.valueOf(percent.group(1)));
        }
        return List.copyOf(percents);
    }

    private Duration duration(String setting, @Nullable String typedText, Duration most) {
        String text = Values.optional(typedText);
        return text == null || text.equalsIgnoreCase("none") || text.equals("0")
                ? Duration.ZERO
                : Values.duration(prefix + setting, text, Duration.ZERO, most);
    }

    private Map<String, List<Limit>> plans() {
        Map<String, List<Limit>> plans = new HashMap<>();
        Values.entries(typed.plans())
                .forEach((plan, items) ->
                        plans.putIfAbsent(plan.toLowerCase(Locale.ROOT), limits("plans." + plan, items)));
        if (settings.plan() == null && !Set.of(Rule.ANONYMOUS_PLAN).containsAll(plans.keySet())) {
            throw Values.invalid(
                    prefix + "plans",
                    "Nothing says which plan a caller has.",
                    "Set ratelimit.plan, such as claim:plan or bean:NAME.");
        }
        return Map.copyOf(plans);
    }

    private Map<String, Long> costs() {
        Map<String, Long> costs = new TreeMap<>();
        Values.entries(typed.costs())
                .forEach((method, cost) -> costs.putIfAbsent(
                        Values.read(prefix + "costs", () -> Route.httpMethod(method)),
                        Values.whole(prefix + "costs." + method, cost, 0, Limit.MAX_COUNT)));
        return costs.isEmpty() ? Map.of() : costs;
    }

    private void checkDivisible(List<Limit> limits) {
        RegionSettings region = settings.region();
        if (region == null) {
            throw Values.invalid(
                    prefix + "scope",
                    "A global rule needs a region.",
                    "Set ratelimit.region.name and ratelimit.region.shares.");
        }
        for (Limit limit : limits) {
            for (String each : region.shares().regions()) {
                Limit part = region.shares().fixedPart(limit, each);
                if (limit.count() > 0 && (part.count() == 0 || part.burst() == 0)) {
                    throw Values.invalid(
                            prefix + "limit",
                            "'" + limit + "' leaves nothing for the region '" + each + "'.",
                            "Raise it, write it over a longer period, or use scope: region.");
                }
            }
        }
    }
}
