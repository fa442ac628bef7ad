package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.Condition;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.ValuePattern;
import dev.ratelimit.internal.rule.Warnings;
import java.util.Collections;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Tests a call against one rule's {@code when} and {@code exempt}.
 *
 * <p>A client can give a header or a parameter several values, and the limiter can't know which of them the application
 * reads. So doubt goes against the client: {@code when} holds if any reading fits, and {@code exempt} only if all do.
 */
record Conditions(Rule rule, Warnings warnings) {
    /** Null for a rule that has none. */
    static @Nullable Conditions of(Rule rule, Warnings warnings) {
        return rule.when().isEmpty() && rule.exempt() == null ? null : new Conditions(rule, warnings);
    }

    boolean skip(CallerContext context) {
        for (int i = 0; i < rule.when().size(); i++) {
            if (!holds(rule.when().get(i), context, false)) {
                warnIfNothingIsKnown(rule.when().get(i), context);
                return true;
            }
        }
        return rule.exempt() != null && holds(rule.exempt(), context, true);
    }

    private static boolean holds(Condition condition, CallerContext context, boolean byEveryReading) {
        Predicate<String> addresses = condition.addresses();
        String address = addresses == null ? null : context.address();
        if ((addresses != null && address != null && addresses.test(address))
                || (!condition.authorities().isEmpty()
                        && !Collections.disjoint(condition.authorities(), context.authorities()))) {
            return true;
        }
        for (int i = 0; i < condition.comparisons().size(); i++) {
            Condition.Comparison comparison = condition.comparisons().get(i);
            if (holds(comparison, context, byEveryReading)) {
                return true;
            }
        }
        return false;
    }

    private static boolean holds(Condition.Comparison comparison, CallerContext context, boolean byEveryReading) {
        KeySource source = comparison.source();
        if (!source.everyValue()) {
            String value = context.valueOf(source);
            return (byEveryReading || source.type() != KeySource.Type.PATH)
                    ? fits(comparison, value)
                    : value != null && fitsAsList(comparison, value);
        }
        List<String> values = context.valuesOf(source);
        if (values == null) {
            return !byEveryReading;
        }
        if (source.type() == KeySource.Type.CLAIM) {
            // The login's issuer chose these values, and not the client.
            return values.stream().anyMatch(value -> fits(comparison, value));
        }
        return byEveryReading
                ? fits(comparison, context.valueOf(source))
                        && values.stream().allMatch(value -> fits(comparison, value))
                : anyFits(comparison, values);
    }

    private static boolean anyFits(Condition.Comparison comparison, List<String> values) {
        // A parameter may be a flag, as in ?export.
        if (comparison.pattern() == null && comparison.source().type() == KeySource.Type.PARAM) {
            return !values.isEmpty();
        }
        for (int i = 0; i < values.size(); i++) {
            if (fitsAsList(comparison, values.get(i))) {
                return true;
            }
        }
        // Spring joins the values for a handler that takes one string.
        return values.size() > 1 && comparison.pattern() != null && fits(comparison, String.join(",", values));
    }

    /** Spring splits a value at its commas for a handler that takes a list, and a proxy may join repeated headers so. */
    private static boolean fitsAsList(Condition.Comparison comparison, String value) {
        boolean fits = fits(comparison, value);
        int start = value.indexOf(',') < 0 ? value.length() : 0;
        while (!fits && start < value.length()) {
            int comma = value.indexOf(',', start);
            int end = comma < 0 ? value.length() : comma;
            fits = fits(comparison, value.substring(start, end));
            start = end + 1;
        }
        return fits;
    }

    private static boolean fits(Condition.Comparison comparison, @Nullable String value) {
        String text = Callers.clean(value);
        ValuePattern pattern = comparison.pattern();
        return text != null
                && (pattern == null
                        || pattern.matches(
                                Callers.counted(comparison.source(), text).text()));
    }

    private void warnIfNothingIsKnown(Condition failed, CallerContext context) {
        if (context.method() == null
                && context.valueOf(KeySource.IP) == null
                && failed.sources()
                        .allMatch(source -> source.type() != KeySource.Type.BEAN && context.valueOf(source) == null)) {
            warnings.raise(
                    rule.name(),
                    "when",
                    () -> rule.about("when") + "A call outside any request has no value for " + failed
                            + ", so it passed uncounted. Give a job or a listener a rule with no such condition, or give"
                            + " the value with Attempt.caller. Run a request's work on a ThreadPoolTaskExecutor bean.");
        }
    }
}
