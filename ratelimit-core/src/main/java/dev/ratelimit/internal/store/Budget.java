package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Rule;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One set of a rule's limits, compiled: its buckets and its layers. Built once and shared, so identity is equality. */
public final class Budget {
    private final Rule rule;
    private final List<LimitBucket> limits;
    private final @Nullable BanBucket ban;
    private final List<Bucket> buckets;
    private final boolean shadow;
    private final RuleCounts counts;
    private final List<Layer> layers;
    private final boolean hasSlots;
    private final boolean plain;
    private final Budget withoutSlots;

    public Budget(
            Rule rule,
            List<LimitBucket> limits,
            @Nullable BanBucket ban,
            boolean shadow,
            RuleCounts counts,
            List<Layer> layers) {
        this.rule = rule;
        this.limits = List.copyOf(limits);
        this.ban = limits.isEmpty() ? null : ban;
        this.buckets = Stream.<Bucket>concat(limits.stream(), Stream.ofNullable(this.ban))
                .toList();
        this.shadow = shadow;
        this.counts = counts;
        this.layers = layers;
        List<LimitBucket> rates =
                limits.stream().filter(RateBucket.class::isInstance).toList();
        this.hasSlots = rates.size() < limits.size();
        this.plain = !hasSlots && !rule.countsOutcome() && rule.algorithm() != Algorithm.LEAKY_BUCKET;
        this.withoutSlots = hasSlots ? withLimits(rates) : this;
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

    public List<Layer> layers() {
        return layers;
    }

    public boolean hasSlots() {
        return hasSlots;
    }

    /** Whether a grant is the end of the matter: it has no turn to wait for, no slot, and no outcome to count. */
    public boolean isPlain() {
        return plain;
    }

    /** Whether its one limit is adaptive, so that its slots are this node's own. */
    public boolean isAdaptive() {
        return hasSlots && limits.get(0).limit().isAdaptive();
    }

    /** For a call that runs in a slot which its request holds already. */
    public Budget withoutSlots() {
        return withoutSlots;
    }

    public Budget withLimits(List<LimitBucket> others) {
        return new Budget(rule, others, ban, shadow, counts, layers);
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
