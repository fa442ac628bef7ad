package dev.ratelimit.internal.store;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.RuleExtension;

/**
 * Stands directly after a divided limit's own bucket in a command, and may refuse a {@link Member} whom that would
 * allow. The core only pairs the two. The feature that divides the limit brings the bucket and its algorithm.
 */
public non-sealed interface ShareBucket extends Bucket {
    /** The settings of a rule whose limits are divided. */
    interface Source extends RuleExtension.Dividing {
        ShareBucket beside(LimitBucket whole, Member member);
    }

    /** Ask only if the rule is divided. */
    static ShareBucket of(Rule rule, LimitBucket whole, Member member) {
        return requireNonNull(rule.extension(Source.class)).beside(whole, member);
    }

    Member member();

    /** What it has in common with the other members' buckets, so that a batch needs to send that only once. */
    Bucket withoutMember();
}
