package dev.ratelimit.internal.adaptive;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * Decides the claims of adaptive rules on this node, so that a call that is shed costs no trip to the store. Each rule has a
 * pool, which outlives changes to the rule, since its calls are still running.
 */
public final class AdaptivePools implements Layer {
    private record Configured(AdaptivePool pool, @Nullable Budget budget) {}

    private final MicroClock clock;
    private final long originMicros;
    private final AtomicLong lastSlotId = new AtomicLong();
    private final Map<String, Configured> byRule = new ConcurrentHashMap<>();

    public AdaptivePools(MicroClock clock) {
        this.clock = clock;
        this.originMicros = clock.nowMicros();
    }

    /** Negative, so that it is no other slot's id. It tells when the call began, which saves remembering that. */
    private long newSlotId() {
        return lastSlotId.accumulateAndGet(originMicros - clock.nowMicros(), (last, now) -> Math.min(last - 1, now));
    }

    @Override
    public Verdict answer(Claim claim) {
        boolean admitted = configuredFor(claim.budget()).tryAcquire(claim.member());
        return verdict(claim, admitted, admitted || !claim.isEnforced() ? newSlotId() : 0);
    }

    /** Whether the pool is below its limit. */
    @Override
    public Verdict peek(Claim claim) {
        AdaptivePool pool = configuredFor(claim.budget());
        return verdict(claim, pool.running() < pool.limit(), 0);
    }

    private static Verdict verdict(Claim claim, boolean admitted, long slotId) {
        long max = claim.budget().limits().get(0).limit().count();
        Reading.Fit fit = admitted ? Reading.Fit.NOW : Reading.Fit.LATER;
        Reading reading = new Reading(fit, max, max, 0, Limit.SECOND_MICROS, 0, 0, slotId);
        Verdict.Status status = admitted ? Verdict.Status.ALLOWED : Verdict.Status.SHED;
        return new Verdict(claim, status, List.of(reading), Verdict.Source.MEMORY, slotId != 0);
    }

    @Override
    public boolean takeBack(Verdict granted) {
        poolOf(granted).withdraw();
        return true;
    }

    @Override
    public boolean amend(Verdict granted, Amendment amendment) {
        if (amendment.equals(Amendment.RELEASE_SLOTS)) {
            poolOf(granted).release(originMicros - granted.readings().get(0).stamp());
        }
        return true;
    }

    private AdaptivePool poolOf(Verdict granted) {
        return requireNonNull(byRule.get(granted.rule().name())).pool;
    }

    public AdaptivePool configuredFor(Budget budget) {
        Configured known = byRule.get(budget.rule().name());
        if (known != null && budget.equals(known.budget)) {
            return known.pool;
        }
        Limit limit = budget.limits().get(0).limit();
        int min = (int) limit.adaptiveMin();
        int max = (int) limit.count();
        String rule = budget.rule().name();
        known = byRule.computeIfAbsent(rule, name -> new Configured(new AdaptivePool(min, max, clock), null));
        known.pool.configure(min, max, !budget.isShadow());
        byRule.put(rule, new Configured(known.pool, budget));
        return known.pool;
    }

    /** Null unless the budget is adaptive. */
    public @Nullable AdaptivePool find(Budget budget) {
        return budget.isAdaptive() ? configuredFor(budget) : null;
    }
}
