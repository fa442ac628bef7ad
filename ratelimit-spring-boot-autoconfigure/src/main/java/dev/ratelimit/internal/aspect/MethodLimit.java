package dev.ratelimit.internal.aspect;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.CallOptions;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.Claim;
import java.time.Duration;
import java.util.List;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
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
        if (key.isEmpty() && !statesCost() && maxWait == null) {
            return claims.of(active, context, CallOptions.OF_THE_RULE);
        }
        ToLongFunction<@Nullable Object[]> stated = cost;
        Supplier<List<Caller.Value>> values =
                () -> key.stream().map(part -> part.of(arguments, context)).toList();
        LongSupplier price =
                () -> stated == null ? active.rule().costOf(context.method()) : stated.applyAsLong(arguments);
        Claim claim = claims.of(
                active,
                context,
                new CallOptions(key.isEmpty() ? null : values, statesCost() ? price : null, null, maxWait));
        return claim == null || settle == null ? claim : claim.asEstimate();
    }
}
