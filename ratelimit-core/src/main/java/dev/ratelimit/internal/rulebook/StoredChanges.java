package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.util.Map;
import java.util.function.ToLongFunction;

/**
 * What operators have changed about the rules, as this node knows it. All ends are on the interval clock.
 *
 * @param overrides the callers' own limits by rule, as text. A table goes on changing while it is in use.
 * @param clock tells the time of day
 */
public record StoredChanges(
        Map<String, RuleChange> rules,
        Map<String, CallerTable<CallerOverride>> overrides,
        MicroClock intervalClock,
        MicroClock clock) {

    static final StoredChanges NONE = new StoredChanges(Map.of(), Map.of(), () -> 0, () -> 0);

    /** Answers for a limit of zero that ends, of which the store would say that the cost can never fit. */
    Layer refusingUntil(ToLongFunction<Claim> endsAtMicros) {
        MicroClock intervals = intervalClock;
        MicroClock timeOfDay = clock;
        return Layer.answering(claim -> {
            long ends = endsAtMicros.applyAsLong(claim);
            return ends == CallerTable.NEVER
                    ? null
                    : Verdict.refusedFor(claim, Math.max(1, ends - intervals.nowMicros()), timeOfDay.nowMicros());
        });
    }
}
