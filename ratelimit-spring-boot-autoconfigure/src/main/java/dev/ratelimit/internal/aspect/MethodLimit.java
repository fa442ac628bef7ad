package dev.ratelimit.internal.aspect;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.CallOptions;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.Claim;
import java.time.Duration;
import java.util.List;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * One annotation on one method, ready to apply.
 *
 * @param key empty to use the rule's
 * @param keySources those that {@code key} reads from the request
 * @param cost null to use the rule's
 * @param maxWait null to use the rule's
 */
record MethodLimit(
        String rule,
        List<KeyValue> key,
        List<KeySource> keySources,
        @Nullable ToLongFunction<@Nullable Object[]> cost,
        @Nullable MethodExpression settle,
        @Nullable Duration maxWait,
        @Nullable Fallback fallback) {

    /** One part of the key. */
    @FunctionalInterface
    interface KeyValue {
        Caller.Value of(@Nullable Object[] arguments, CallerContext context);
    }

    boolean statesCost() {
        return cost != null || settle != null;
    }

    @Nullable
    Claim claim(Rulebook rulebook, Claims claims, @Nullable Object[] arguments, CallerContext context) {
        ActiveRule active = rulebook.get(rule);
        Claim claim = claims.of(active, context, new Call(this, active.rule(), arguments, context));
        return claim == null || settle == null ? claim : claim.asEstimate();
    }

    /** What the annotation states about one call. */
    @SuppressWarnings("ArrayRecordComponent") // Nobody changes or compares it.
    private record Call(
            MethodLimit limit, Rule rule, @Nullable Object[] arguments, CallerContext context) implements CallOptions {

        @Override
        public boolean statesKey() {
            return !limit.key.isEmpty();
        }

        @Override
        public Caller statedKey(Callers callers) {
            return limit.key.size() == 1
                    ? callers.of(limit.key.get(0).of(arguments, context))
                    : callers.of(limit.key.stream()
                            .map(part -> part.of(arguments, context))
                            .toList());
        }

        @Override
        public boolean statesCost() {
            return limit.statesCost();
        }

        @Override
        public long statedCost() {
            return limit.cost == null ? rule.costOf(context.method()) : limit.cost.applyAsLong(arguments);
        }

        @Override
        public @Nullable Duration statedMaxWait() {
            return limit.maxWait;
        }
    }
}
