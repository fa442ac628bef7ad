package dev.ratelimit.internal.config;

import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.rule.Condition;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.PlanSource;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads how a rule finds a caller's plan, and refuses the names of plans that it could never find. */
final class PlanReader {
    private static final Pattern RANGE = Pattern.compile("[\\da-f]*[.:][\\da-f.:]*/\\d{1,3}");
    private static final String ROLE_PREFIX = Condition.ROLE_PREFIX.toLowerCase(Locale.ROOT);

    private final RuleSettings settings;
    // The rule's own, or else the global one.
    private final @Nullable String source;
    private final boolean isByRole;
    private final boolean isByAddress;

    PlanReader(RuleSettings settings) {
        String own = settings.text("plan");
        this.settings = settings;
        this.source = own != null ? own : settings.application().plan();
        this.isByRole = PlanSource.ByRole.NAME.equalsIgnoreCase(source);
        this.isByAddress = KeySource.IP.tag().equalsIgnoreCase(source);
    }

    /** Takes all plans that the rule names, in lower case and in order. Null if the global key source applies. */
    @Nullable
    PlanSource read(List<String> plans) {
        String own = settings.text("plan");
        List<String> named =
                plans.stream().filter(plan -> !plan.equals(Rule.ANONYMOUS_PLAN)).toList();
        Stream<KeySource> login = Stream.ofNullable(named.size() < plans.size() ? KeySource.USER : null);
        if ((isByRole || isByAddress) && !(own == null ? plans : named).isEmpty()) {
            return isByRole
                    ? byRole(named)
                    : new PlanSource.ByAddress(
                            ranges(named),
                            Stream.concat(Stream.of(KeySource.IP), login).toList());
        }
        if (own == null) {
            return null;
        }
        settings.refuseIf(
                isByRole || isByAddress,
                "plan",
                "It chooses among the rule's plans, and none is named for " + (isByRole ? "a role." : "a range."),
                "Add one, as in plans: {" + (isByRole ? "admin" : "\"[10.0.0.0/8]\"") + ": 1000/h}.");
        KeyPart part = settings.read("plan", () -> keyPart(own));
        return new PlanSource.ByKey(
                part, Stream.concat(part.sources().stream(), login).toList());
    }

    private KeyPart keyPart(String text) {
        try {
            return settings.application().keyPart(text);
        } catch (InvalidSettingException e) {
            throw new InvalidSettingException(e.problem(), e.fix() + " Or write role alone.");
        }
    }

    private PlanSource byRole(List<String> plans) {
        settings.refuseIf(
                !Principals.SECURITY,
                "plan",
                "Roles come from Spring Security, which is missing.",
                "Add it, or name a key source.");
        Map<String, Integer> positions = new HashMap<>();
        for (int i = 0; i < plans.size(); i++) {
            String plan = plans.get(i);
            Integer earlier = positions.put(plan.startsWith(ROLE_PREFIX) ? plan : ROLE_PREFIX + plan, i);
            refuseTwin(earlier == null ? null : plans.get(earlier), plan);
        }
        return new PlanSource.ByRole(plans, Map.copyOf(positions));
    }

    private List<PlanSource.ByAddress.Range> ranges(List<String> plans) {
        Map<Predicate<String>, String> seen = new HashMap<>();
        List<PlanSource.ByAddress.Range> ranges = new ArrayList<>();
        for (String plan : plans) {
            Predicate<String> addresses = settings.application().networks(List.of(plan));
            refuseTwin(seen.put(addresses, plan), plan);
            ranges.add(new PlanSource.ByAddress.Range(plan, addresses));
        }
        ranges.sort(Comparator.comparingInt(range -> hostBits(range.plan())));
        return List.copyOf(ranges);
    }

    private static int hostBits(String range) {
        int slash = range.indexOf('/');
        return slash < 0 ? 0 : (range.contains(":") ? 128 : 32) - Integer.parseInt(range.substring(slash + 1));
    }

    private void refuseTwin(@Nullable String earlier, String plan) {
        if (earlier != null) {
            throw settings.invalid(
                    "plans",
                    Text.quote(plan) + " can never match, since " + Text.quote(earlier) + " means the same.",
                    "Keep one of them.");
        }
    }

    /** Takes the plans that one setting names, in lower case. */
    void check(String setting, Collection<String> plans) {
        plans.stream().filter(plan -> !plan.equals(Rule.ANONYMOUS_PLAN)).forEach(plan -> check(setting, plan));
    }

    private void check(String setting, String plan) {
        String never = Text.quote(plan) + " can never match, since ";
        settings.refuseIf(
                plan.contains("*"),
                setting,
                never + "a plan's name is no pattern.",
                "Give such callers a rule of their own, as with when: \"header:User-Agent=*bot*\".");
        settings.refuseIf(
                plan.isEmpty() || !plan.equals(plan.strip()),
                setting,
                never + "a caller's plan is trimmed.",
                "Remove the spaces around it.");
        if (isByAddress) {
            settings.check(
                    setting,
                    () -> InvalidSettingException.at(
                            "The plan is chosen by ip",
                            () -> settings.application().networks(List.of(plan))));
            return;
        }
        settings.refuseIf(
                RANGE.matcher(plan).matches(),
                setting,
                never + "the plan is not chosen by address.",
                "Write plan: ip on the rule.");
        settings.refuseIf(
                plan.startsWith("role:") || plan.startsWith("authority:"),
                setting,
                never + "a plan's name is no condition.",
                "Write plan: role on the rule, and name the plan as the role, such as admin.");
        settings.refuseIf(
                source == null,
                setting,
                "The rule depends on plans, but the limiter can't tell which plan a caller has.",
                "Set ratelimit.plan, or plan on the rule, such as claim:plan, bean:NAME, role or ip.");
        settings.refuseIf(
                "global".equalsIgnoreCase(source)
                        || ("method".equalsIgnoreCase(source)
                                && !Route.METHOD_KEYS.contains(plan.toUpperCase(Locale.ROOT))),
                setting,
                never + source + " has no such value.",
                "Rename the plan, or set plan on the rule to another source.");
    }
}
