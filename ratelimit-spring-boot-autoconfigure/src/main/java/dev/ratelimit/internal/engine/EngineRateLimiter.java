package dev.ratelimit.internal.engine;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The API's entrance to the engine. */
public final class EngineRateLimiter implements RateLimiter {

    private final Engine engine;
    private final Supplier<CallContext> currentCall;

    public EngineRateLimiter(Engine engine, Supplier<CallContext> currentCall) {
        this.engine = engine;
        this.currentCall = currentCall;
    }

    @Override
    public Decision tryAcquire(String rule, @Nullable String key, long cost) {
        Engine.checkCost(cost);
        Charge charge = new Charge(
                engine.rulebook().get(rule),
                () -> engine.callers().of(List.of(Callers.given(key, currentCall))),
                () -> cost);
        return engine.admitAlone(charge, currentCall);
    }
}
