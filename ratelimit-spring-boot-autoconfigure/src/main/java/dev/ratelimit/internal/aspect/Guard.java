package dev.ratelimit.internal.aspect;

import dev.ratelimit.internal.engine.ActiveRule;
import dev.ratelimit.internal.engine.CallContext;
import dev.ratelimit.internal.engine.Caller;
import dev.ratelimit.internal.engine.Charge;
import dev.ratelimit.internal.engine.Engine;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * One annotation on one method, ready to apply.
 *
 * @param key empty to use the rule's
 * @param cost null to use the rule's
 */
record Guard(
        String rule,
        List<KeyValue> key,
        @Nullable ToLongFunction<@Nullable Object[]> cost,
        @Nullable MethodExpression settle) {

    /** One part of the key. */
    @FunctionalInterface
    interface KeyValue {
        Caller.Value of(@Nullable Object[] arguments, CallContext call);
    }

    Charge charge(Engine engine, @Nullable Object[] arguments, CallContext call) {
        ActiveRule active = engine.rulebook().get(rule);
        Supplier<Caller> caller = () -> key.isEmpty()
                ? engine.callers().of(active.rule().key(), call)
                : engine.callers()
                        .of(key.stream().map(part -> part.of(arguments, call)).toList());
        ToLongFunction<@Nullable Object[]> stated = cost;
        if (stated != null) {
            return new Charge(active, caller, () -> stated.applyAsLong(arguments));
        }
        // A call that settles needs a ticket of its own.
        return new Charge(
                active, caller, settle == null ? null : () -> active.rule().costOf(call.method()));
    }
}
