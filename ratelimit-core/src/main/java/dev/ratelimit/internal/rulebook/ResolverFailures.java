package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.time.MicroClock;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/** Counts the failures of one of the application's resolvers, warns of them, and logs one a minute for each rule. */
public final class ResolverFailures {

    // The name under which these have always been logged.
    private static final Log LOG = LogFactory.getLog(BudgetSelector.class);
    private static final long LOG_INTERVAL_MICROS = 60 * Limit.SECOND_MICROS;

    private final String resolver;
    private final String standIn;
    private final String warning;
    private final MicroClock clock;
    private final Warnings warnings;
    private final Map<String, Long> loggedAtMicrosByRule = new ConcurrentHashMap<>();

    /** {@code standIn} says what applies in place of its answer, and {@code warning} the harm and the fix. */
    public ResolverFailures(String resolver, String standIn, String warning, MicroClock clock, Warnings warnings) {
        this.resolver = resolver;
        this.standIn = standIn;
        this.warning = warning;
        this.clock = clock;
        this.warnings = warnings;
    }

    /** {@code answer} is null if it threw. */
    public void report(ActiveRule rule, @Nullable Object answer, Exception failure) {
        rule.budgetOfPlan(null).counts().resolverFailures().increment();
        String name = rule.rule().name();
        long now = clock.nowMicros();
        Long last = loggedAtMicrosByRule.get(name);
        boolean due = last == null
                ? loggedAtMicrosByRule.putIfAbsent(name, now) == null
                : now - last >= LOG_INTERVAL_MICROS && loggedAtMicrosByRule.replace(name, last, now);
        warnings.raise(name, resolver, () -> "The " + resolver + " has failed for rule '" + name + "', " + warning);
        if (due) {
            String what = answer == null
                    ? "threw " + Text.quote(failure.toString())
                    : "returned " + Text.quote(answer.toString());
            LOG.error(
                    "The " + resolver + " " + what + " for rule '" + name + "', so " + standIn
                            + ". This is logged once a minute.",
                    failure);
        }
    }
}
