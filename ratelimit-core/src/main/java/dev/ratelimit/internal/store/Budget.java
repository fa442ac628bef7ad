package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Rule;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The buckets that one set of a rule's limits comes to. Built once and shared, so identity is equality. */
public final class Budget {
    private final Rule rule;
    private final List<LimitBucket> limits;
    private final @Nullable BanBucket ban;
    private final List<Bucket> buckets;
    private final boolean shadow;
    private final RuleCounts counts;
    private final boolean hasSlots;
    private final boolean adaptive;
    private final Budget withoutSlots;

    public Budget(Rule rule, List<LimitBucket> limits, @Nullable BanBucket ban, boolean shadow, RuleCounts counts) {
        this.rule = rule;
        this.limits = List.copyOf(limits);
        this.ban = limits.isEmpty() ? null : ban;
        this.buckets = Stream.<Bucket>concat(limits.stream(), Stream.ofNullable(this.ban))
                .toList();
        this.shadow = shadow;
        this.counts = counts;
        List<LimitBucket> rates =
                limits.stream().filter(RateBucket.class::isInstance).toList();
        this.hasSlots = rates.size() < limits.size();
        this.adaptive = hasSlots && limits.get(0).limit().isAdaptive();
        this.withoutSlots = hasSlots ? new Budget(rule, rates, ban, shadow, counts) : this;
    }

    public Rule rule() {
        return rule;
    }

    /** Empty if the budget is unlimited. */
    public List<LimitBucket> limits() {
        return limits;
    }

    public @Nullable BanBucket ban() {
        return ban;
    }

    /** The limits, then the ban. */
    public List<Bucket> buckets() {
        return buckets;
    }

    public boolean isShadow() {
        return shadow;
    }

    public RuleCounts counts() {
        return counts;
    }

    public boolean hasSlots() {
        return hasSlots;
    }

    /** Whether its one limit is adaptive, so that its slots are this node's own. */
    public boolean isAdaptive() {
        return adaptive;
    }

    /** For a call that runs in a slot which its request holds already. */
    public Budget withoutSlots() {
        return withoutSlots;
    }

    public Budget withLimits(List<LimitBucket> others) {
        return new Budget(rule, others, ban, shadow, counts);
    }

    /** The same limits, with another bound on a leaky bucket's delay. A share that moves relies on the rule's bound. */
    public Budget delayingAtMost(long micros) {
        return withLimits(limits.stream()
                .map(bucket -> bucket instanceof RateBucket rate
                        ? new RateBucket(
                                rate.id(),
                                rate.policy(),
                                rate.kind(),
                                rate.limit(),
                                rate.share() == null ? micros : Math.min(micros, rate.maxWaitMicros()),
                                rate.zone(),
                                rate.share())
                        : bucket)
                .toList());
    }

    /** Whether no amount of waiting would make room for this cost. */
    public boolean neverFits(long cost) {
        return limits.stream()
                .anyMatch(bucket -> bucket.limit().count() == 0
                        || bucket.amountFor(cost) > bucket.limit().burst());
    }
}
