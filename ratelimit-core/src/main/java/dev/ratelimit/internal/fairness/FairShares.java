package dev.ratelimit.internal.fairness;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Extension;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Member;
import java.util.List;
import java.util.Locale;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Works out a call's place under a rule that is shared: whose it is, its weight and its priority. */
public final class FairShares implements Extension {

    @Override
    public boolean appliesTo(Rule rule) {
        return rule.extension(Sharing.class) != null;
    }

    @Override
    public Claim extend(Claim claim, CallDetails call) {
        return claim.of(memberOf(
                requireNonNull(call.rule().rule().extension(Sharing.class)),
                call.sharer(),
                call.context(),
                call.plan()));
    }

    /** {@code caller} is null if the rule has priorities only. */
    private static Member memberOf(
            Sharing sharing, @Nullable Caller caller, CallerContext context, @Nullable String plan) {
        String planName = plan == null ? "" : plan.toLowerCase(Locale.ROOT);
        int aboveNormal = sharing.critical().entries().isEmpty() ? 0 : 1;
        int rank = aboveNormal > 0 && has(sharing.critical(), planName, context, true)
                ? 0
                : has(sharing.low(), planName, context, false) ? aboveNormal + 1 : aboveNormal;
        // The hash of a string is specified, so all nodes agree on it.
        int id = caller == null ? 0 : caller.digest().hashCode();
        return new Member(id, sharing.weights().getOrDefault(planName, 1), rank);
    }

    /**
     * A path with two readings, such as {@code /checkout/../reports}, must not win a better priority by one of them.
     */
    private static boolean has(Sharing.Priority priority, String plan, CallerContext context, boolean byEveryReading) {
        if (priority.plans().contains(plan)) {
            return true;
        }
        Sharing.RouteTest routes = priority.test();
        String method = context.method();
        if (routes == null || method == null) {
            return false;
        }
        Predicate<List<String>> covered = forms -> forms.stream().anyMatch(path -> routes.covers(method, path));
        return byEveryReading
                ? context.paths().stream().allMatch(covered)
                : context.paths().stream().anyMatch(covered);
    }
}
