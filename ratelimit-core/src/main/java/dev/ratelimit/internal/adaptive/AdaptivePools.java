package dev.ratelimit.internal.adaptive;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.time.MicroClock;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** The pool of each adaptive rule. A pool outlives changes to its rule, since its calls are still running. */
public final class AdaptivePools {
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
    long newSlotId() {
        return lastSlotId.accumulateAndGet(originMicros - clock.nowMicros(), (last, now) -> Math.min(last - 1, now));
    }

    long startMicrosOf(long slotId) {
        return originMicros - slotId;
    }

    /** For a budget that a call was admitted under. */
    AdaptivePool of(Budget budget) {
        return requireNonNull(byRule.get(budget.rule().name())).pool;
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
