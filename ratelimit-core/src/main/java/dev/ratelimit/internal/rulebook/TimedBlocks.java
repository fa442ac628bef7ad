package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.util.Map;
import java.util.function.Function;

/**
 * Answers for a limit of zero that an override has set for a time. The store would say that the cost can never fit.
 *
 * @param endsAtMicros by the caller's digest, or under the empty name for the rule's own limit, on the interval clock
 */
public record TimedBlocks(Map<String, Long> endsAtMicros, MicroClock intervalClock, MicroClock clock) {
    static final String WHOLE_RULE = "";

    /** {@code whose} is the key of the override that a claim's limit comes from. */
    Layer layer(Function<Claim, String> whose) {
        return Layer.answering(claim -> {
            Long ends = endsAtMicros.get(whose.apply(claim));
            return ends == null
                    ? null
                    : Verdict.refusedFor(claim, Math.max(1, ends - intervalClock.nowMicros()), clock.nowMicros());
        });
    }
}
