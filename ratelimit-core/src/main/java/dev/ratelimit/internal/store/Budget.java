package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Rule;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One set of a rule's limits, compiled. It is built once and shared, so identity is equality.
 *
 * @param limits empty if it is unlimited
 * @param buckets the limits, then the requests in flight, then the ban
 * @param isPlain whether a grant is the end of the matter: it has no turn to wait for, no slot, and no outcome to count
 */
public record Budget(
        Rule rule,
        List<LimitBucket> limits,
        @Nullable InFlightBucket inFlight,
        @Nullable BanBucket ban,
        List<Bucket> buckets,
        boolean isShadow,
        RuleCounts counts,
        List<Layer> layers,
        boolean hasSlots,
        boolean isPlain) {

    public static Budget of(
            Rule rule,
            List<LimitBucket> limits,
            @Nullable BanBucket ban,
            boolean shadow,
            RuleCounts counts,
            List<Layer> layers) {
        return of(rule, limits, null, ban, shadow, counts, layers);
    }

    public static Budget of(
            Rule rule,
            List<LimitBucket> limits,
            @Nullable InFlightBucket inFlight,
            @Nullable BanBucket ban,
            boolean shadow,
            RuleCounts counts,
            List<Layer> layers) {
        InFlightBucket usedInFlight = limits.isEmpty() ? null : inFlight;
        BanBucket usedBan = limits.isEmpty() ? null : ban;
        List<Bucket> buckets = Stream.<Bucket>concat(
                        limits.stream(), Stream.concat(Stream.ofNullable(usedInFlight), Stream.ofNullable(usedBan)))
                .toList();
        boolean hasSlots = limits.stream().anyMatch(SlotBucket.class::isInstance);
        boolean plain = !hasSlots && !rule.countsOutcome() && rule.algorithm() != Algorithm.LEAKY_BUCKET;
        return new Budget(
                rule, List.copyOf(limits), usedInFlight, usedBan, buckets, shadow, counts, layers, hasSlots, plain);
    }

    /** As {@link InFlightBucket#reserves}. */
    public boolean reserves() {
        return inFlight != null && inFlight.reserves();
    }

    /** Gives the same budget without its {@link InFlightBucket}, for a call that is known to be charged. */
    public Budget withoutInFlight() {
        return of(rule, limits, ban, isShadow, counts, layers);
    }

    /** For a caller who is counted and never refused. It has no lease, and no place under an adaptive limit. */
    public Budget inShadow() {
        return of(rule, limits, null, true, counts, limits.isEmpty() ? layers : List.of());
    }

    /** Gives the same budget with a layer that answers before all the others. */
    public Budget behind(Layer first) {
        return of(
                rule,
                limits,
                inFlight,
                ban,
                isShadow,
                counts,
                Stream.concat(Stream.of(first), layers.stream()).toList());
    }

    /** The index of its {@link CounterBucket} among the limits, or -1. */
    public int counterAt() {
        int at = limits.size() - 1;
        while (at >= 0 && !(limits.get(at) instanceof CounterBucket)) {
            at--;
        }
        return at;
    }

    /** Whether a limit refuses every call. */
    public boolean isBlock() {
        return neverFits(0);
    }

    /** Whether its one limit is adaptive, so that its slots are this node's own. */
    public boolean isAdaptive() {
        return hasSlots && limits.get(0).limit().isAdaptive();
    }

    /** The index of its first concurrency limit. Ask only if the budget has slots. */
    public int slotsAt() {
        int at = 0;
        while (!(limits.get(at) instanceof SlotBucket)) {
            at++;
        }
        return at;
    }

    /** For a call that runs in a slot which its request holds already. */
    public Budget withoutSlots() {
        return withLimits(limits.stream()
                .filter(bucket -> !(bucket instanceof SlotBucket))
                .toList());
    }

    public Budget withLimits(List<LimitBucket> others) {
        return of(rule, others, inFlight, ban, isShadow, counts, layers);
    }

    /** The same limits, with another bound on a leaky bucket's delay. */
    public Budget delayingAtMost(long micros) {
        return withLimits(limits.stream()
                .map(bucket -> bucket instanceof RateBucket rate ? rate.delayingAtMost(micros) : bucket)
                .toList());
    }

    /** Whether no amount of waiting would make room for this cost. */
    public boolean neverFits(long cost) {
        for (int i = 0; i < limits.size(); i++) {
            if (limits.get(i).neverFits(cost)) {
                return true;
            }
        }
        return false;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return this == other;
    }

    @Override
    public int hashCode() {
        return System.identityHashCode(this);
    }
}
