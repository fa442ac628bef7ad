package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.LimitBucket;
import java.util.List;

/**
 * How a feature outside the core takes part in the rules that have a {@code RuleExtension}. It supplies a bucket when a rule is
 * compiled, and attaches its own data to each claim. That attachment then stands between the claim and the store.
 */
public interface Extension {
    /** Takes the bucket that each of the limits would have in a plain rule. */
    List<LimitBucket> bucketsOf(Rule rule, List<Limit> limits, List<LimitBucket> plain);

    /** Whom the rule counts for these values of its key. */
    List<Caller.Value> counted(Rule rule, List<Caller.Value> values);

    /** Whether {@link #attachmentFor} calls the application's code, which may block and may ask for the plan. */
    boolean hasResolver();

    Claim.Attachment attachmentFor(ActiveRule rule, Caller caller, Selection selection);
}
