package dev.ratelimit.internal.actuate;

import dev.ratelimit.Decision;
import dev.ratelimit.Quota;
import dev.ratelimit.Statement;
import dev.ratelimit.internal.engine.RefusedCallers;
import dev.ratelimit.internal.engine.VerdictView;
import dev.ratelimit.internal.rule.FailureStatuses;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.store.Verdict;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What the endpoint shows, as maps, so that any JSON library can write it. */
final class Views {
    private Views() {}

    static Map<String, Object> rule(ActiveRule active) {
        Rule rule = active.rule();
        Map<String, Object> view = new LinkedHashMap<>();
        view.put("mode", Text.spell(active.mode()));
        view.put("limit", limits(active.limits()));
        view.put("algorithm", Text.spell(rule.algorithm()));
        view.put("match", texts(rule.match()));
        view.put("except", texts(rule.except()));
        view.put("when", texts(rule.when()));
        view.put("key", texts(rule.key()));
        Map<String, Object> plans = new TreeMap<>();
        rule.plans().forEach((plan, limits) -> plans.put(plan, limits(limits)));
        if (rule.plan() != null) {
            view.put("plan", rule.plan().toString());
        }
        view.put("plans", plans);
        view.put("cost", rule.cost());
        view.put("costs", rule.costs());
        view.put("count", Text.spell(rule.count()));
        view.put("stage", rule.runsAfterSecurity() ? "after-security" : "before-security");
        if (!rule.showsQuota()) {
            view.put("headers", "none");
        }
        view.put("resetOnSuccess", rule.resetOnSuccess());
        view.put("exempt", rule.exempt() == null ? List.of() : rule.exempt().entries());
        view.put("missingKey", Text.spell(rule.missingKey()));
        FailureStatuses statuses = rule.failureStatuses();
        view.put(
                "failureStatuses",
                rule.countsRejections()
                        ? Stream.concat(
                                        Stream.of("401"),
                                        Stream.ofNullable(statuses).flatMap(own -> own.entries().stream()))
                                .distinct()
                                .toList()
                        : statuses != null ? statuses.entries() : List.of("4xx", "5xx"));
        view.put(
                "notifyAt",
                rule.notifyAt().stream().map(percent -> percent + "%").toList());
        view.put("maxWait", rule.maxWait().toString());
        view.put("ban", rule.ban().toString());
        view.put("lease", Duration.ZERO.toString());
        view.put("onFailure", Text.spell(rule.onFailure()));
        if (rule.store() != null) {
            view.put("store", Text.spell(rule.store()));
        }
        view.put("scope", "region");
        // A feature adds its own settings, or replaces one of the defaults above. Sorting keeps their order stable.
        rule.extensions().forEach(extension -> view.putAll(new TreeMap<>(extension.describe())));
        return view;
    }

    static String expiresIn(@Nullable Duration timeLeft) {
        return timeLeft == null ? "never" : String.valueOf(timeLeft.truncatedTo(ChronoUnit.MILLIS));
    }

    /** Takes names and values in turn, and keeps their order. A value may be null. */
    @SuppressWarnings("NullAway") // Null is JSON's null.
    static Map<String, Object> of(@Nullable Object... namesAndValues) {
        Map<String, Object> view = new LinkedHashMap<>();
        for (int i = 0; i < namesAndValues.length; i += 2) {
            view.put((String) namesAndValues[i], namesAndValues[i + 1]);
        }
        return view;
    }

    static Map<String, Object> standing(Verdict peeked) {
        Decision decision = new VerdictView(List.of(peeked));
        Map<String, Object> view = new LinkedHashMap<>();
        view.put("caller", "digest=" + peeked.claim().caller().digest());
        view.put("allowed", decision.isAllowed());
        view.put("banned", peeked.ban() != null);
        decision.getRetryAfter().ifPresent(wait -> view.put("retryAfter", wait.toString()));
        view.put("quotas", decision.getQuotas().stream().map(Views::quota).toList());
        return view;
    }

    private static Map<String, Object> quota(Quota quota) {
        Map<String, Object> view = new TreeMap<>();
        view.put("policy", quota.getPolicy());
        view.put("limit", quota.getLimit());
        view.put("remaining", quota.getRemaining());
        view.put("resetAt", quota.getResetAt().toString());
        return view;
    }

    /** In the order of the columns of the CSV. */
    static Map<String, Object> statement(Statement statement) {
        Map<String, Object> view = new LinkedHashMap<>();
        view.put("id", statement.getId());
        view.put("customer", statement.getCustomer());
        view.put("start", statement.getStart().toString());
        view.put("end", statement.getEnd().toString());
        view.put("allowance", statement.getAllowance());
        view.put("used", statement.getUsed());
        view.put("creditUsed", statement.getCreditUsed());
        view.put("overage", statement.getOverage());
        view.put("creditLeft", statement.getCreditLeft());
        view.put("final", statement.isFinal());
        view.put("excess", statement.getExcess());
        view.put("reserved", statement.getReserved());
        view.put("adjusted", statement.getAdjusted());
        view.put("plan", statement.getPlan());
        return view;
    }

    static Map<String, Object> offender(Map.Entry<RefusedCallers.Offender, Long> entry) {
        Map<String, Object> view = new TreeMap<>();
        view.put("rule", entry.getKey().rule());
        view.put("caller", "digest=" + entry.getKey().caller().digest());
        view.put("refusals", entry.getValue());
        return view;
    }

    static List<String> limits(List<Limit> limits) {
        return limits.isEmpty() ? List.of("unlimited") : texts(limits);
    }

    private static List<String> texts(List<?> values) {
        return values.stream().map(Object::toString).toList();
    }
}
