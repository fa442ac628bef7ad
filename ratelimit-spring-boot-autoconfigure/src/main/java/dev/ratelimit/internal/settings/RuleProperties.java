package dev.ratelimit.internal.settings;

import dev.ratelimit.internal.region.Scope;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Count;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.MissingKey;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.SecuritySide;
import dev.ratelimit.internal.rule.StoreName;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * One rule as typed. It is public and annotated only so that an IDE can complete and explain its settings.
 *
 * @param match Routes that the filter applies the rule to, as "[METHOD ]pattern", such as "GET /api/**" or "GRPC /shop.Orders/Get".
 * @param except Routes to leave out.
 * @param when Conditions that must all hold, such as "header:User-Agent=*bot*", role:NAME or a CIDR range.
 * @param key Whom to count, such as ip, user, header:NAME or claim:NAME. The default is "user | ip".
 * @param limit Limits that must all hold, such as "100/min", "20/s burst 50", "3 concurrent" or "adaptive".
 * @param algorithm How use is counted.
 * @param maxWait How long a request may wait for its turn.
 * @param plan A key source, role or ip, which names the caller's plan in place of the global one.
 * @param plans Limits by plan.
 * @param cost Units per request.
 * @param costs Units per request by HTTP method.
 * @param count Which outcomes stay charged.
 * @param resetOnSuccess Whether a success clears the caller's count.
 * @param ban How long a refused caller stays refused.
 * @param exempt Conditions of which one is enough to skip the rule, such as a CIDR range, role:NAME or header:NAME=VALUE.
 * @param mode Whether the rule refuses, only counts, or is skipped.
 * @param onFailure What the rule does while its store is unavailable.
 * @param lease How long a node may spend a block of tokens on its own.
 * @param scope Whether the limit holds in each region or over all of them.
 * @param missingKey What becomes of a request whose key has no value.
 * @param failureStatuses The statuses, or classes such as 4xx, that count takes for a failure.
 * @param notifyAt Percentages of a limit at which an event is published.
 * @param priorities What is refused last and first when the limit is not enough.
 * @param fairBy A key part whose callers share the limit fairly.
 * @param weights Shares under fair-by, by plan.
 * @param stage On which side of Spring Security the rule runs, in place of what its key implies.
 * @param headers With none, the rule stays out of the quota headers of allowed requests.
 * @param store Where its counts are kept, in place of the global store.
 * @param billed Whether its longest limit is an allowance, with credit, overage and statements.
 * @param ledger The name that a billed rule's customers are kept under. The default is NAMESPACE/RULE.
 */
@ConfigurationProperties("ratelimit.rules.*")
public record RuleProperties(
        @Nullable List<String> match,
        @Nullable List<String> except,
        @Nullable List<String> when,
        @Nullable List<String> key,
        @Nullable List<String> limit,
        @DefaultValue("token-bucket") Algorithm algorithm,
        @Nullable String maxWait,
        @Nullable String plan,
        @Nullable Map<String, List<String>> plans,
        @DefaultValue("1") String cost,
        @Nullable Map<String, String> costs,
        @DefaultValue("all") Count count,
        boolean resetOnSuccess,
        @Nullable String ban,
        @Nullable List<String> exempt,
        @DefaultValue("enforce") Mode mode,
        @Nullable FailurePolicy onFailure,
        @Nullable String lease,
        @DefaultValue("region") Scope scope,
        @Nullable MissingKey missingKey,
        @Nullable List<String> failureStatuses,
        @Nullable List<String> notifyAt,
        @Nullable Priorities priorities,
        @Nullable String fairBy,
        @Nullable Map<String, String> weights,
        @Nullable SecuritySide stage,
        @Nullable String headers,
        @Nullable StoreName store,
        boolean billed,
        @Nullable String ledger) {

    /**
     * Each is a list of "[METHOD ]pattern" or "plan:NAME".
     *
     * @param critical What is refused last.
     * @param low What is refused first.
     */
    public record Priorities(
            @Nullable List<String> critical, @Nullable List<String> low) {}
}
