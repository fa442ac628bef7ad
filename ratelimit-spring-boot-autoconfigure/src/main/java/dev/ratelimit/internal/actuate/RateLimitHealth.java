package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.store.StoreStatus;

/** Answers from known state, so it never waits for the store. */
public record RateLimitHealth(StoreStatus store, String degradedStatus) {
    public String status() {
        return store.degraded().getAsBoolean() ? degradedStatus : "UP";
    }
}
