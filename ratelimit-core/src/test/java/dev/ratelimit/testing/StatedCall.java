package dev.ratelimit.testing;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rulebook.CallOptions;
import org.jspecify.annotations.Nullable;

/** A call whose key and cost are given, as code gives them. */
public record StatedCall(
        String key, long statedCost, @Nullable String statedPlan) implements CallOptions {

    @Override
    public boolean statesKey() {
        return true;
    }

    @Override
    public Caller statedKey(Callers callers) {
        return callers.of(Callers.given(key));
    }

    @Override
    public boolean statesCost() {
        return true;
    }
}
