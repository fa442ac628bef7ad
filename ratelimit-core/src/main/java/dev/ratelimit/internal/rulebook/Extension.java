package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.LimitBucket;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How a feature outside the core takes part in deciding. The core asks it only about the rules to which it applies, so
 * it costs the others nothing.
 *
 * <p>When a rule is compiled, the feature may change its buckets and put a layer in front of its store. For each call,
 * it may add its own data to the claim.
 */
public interface Extension {

    /**
     * What is known of a call when its claim is made.
     *
     * @param sharer whose share of a divided limit the call comes from
     * @param plan as code stated it, or as it was read for a rule that is divided by plan
     * @param selection set if the feature counts one of the rule's limits by itself
     */
    record CallDetails(
            ActiveRule rule,
            Caller caller,
            @Nullable Caller sharer,
            CallerContext context,
            @Nullable String plan,
            @Nullable Selection selection) {}

    boolean appliesTo(Rule rule);

    /** Takes the bucket that each of the limits would have without it. */
    default List<LimitBucket> bucketsOf(Rule rule, List<Limit> limits, List<LimitBucket> plain) {
        return plain;
    }

    default @Nullable Layer layerOf(Rule rule) {
        return null;
    }

    /** Whom the rule counts for these values of its key. */
    default List<Caller.Value> counted(Rule rule, List<Caller.Value> values) {
        return values;
    }

    /** Whether {@link #extend} calls the application's code, which may block and may ask for the plan. */
    default boolean hasResolver() {
        return false;
    }

    default Claim extend(Claim claim, CallDetails call) {
        return claim;
    }
}
