package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.rule.Sharing;
import dev.ratelimit.internal.store.Member;
import java.util.List;
import java.util.Locale;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Works out a call's place under a rule that is shared: whose it is, its weight and its priority. */
final class Members {

    private Members() {}

    /** {@code caller} is null if the rule has priorities only. */
    static Member of(Sharing sharing, @Nullable Caller caller, CallerContext context, @Nullable String plan) {
        String planName = plan == null ? "" : plan.toLowerCase(Locale.ROOT);
        int aboveNormal = sharing.critical().entries().isEmpty() ? 0 : 1;
        int rank = aboveNormal > 0 && has(sharing.critical(), planName, context, true)
                ? 0
                : has(sharing.low(), planName, context, false) ? aboveNormal + 1 : aboveNormal;
        // The hash of a string is specified, so all nodes agree on it.
        int id = caller == null ? 0 : caller.digest().hashCode();
        return new Member(id, sharing.weights().getOrDefault(planName, 1), rank);
    }

    /** A path with two readings, such as {@code /checkout/../reports}, must not win a better priority by one of them. */
    private static boolean has(Sharing.Priority priority, String plan, CallerContext context, boolean byEveryReading) {
        if (priority.plans().contains(plan)) {
            return true;
        }
        Sharing.RouteTest routes = priority.routes();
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
