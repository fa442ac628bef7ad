package dev.ratelimit.internal.api;

import dev.ratelimit.Attempt;
import dev.ratelimit.Decision;
import dev.ratelimit.internal.account.CodeDecision;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rulebook.CallOptions;
import dev.ratelimit.internal.store.Claim;
import java.beans.Transient;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * An immutable attempt, with the options that the application has given so far. Its components are transient, so that
 * no JSON library writes them.
 *
 * @param key empty if code gave null
 * @param caller each source as it was written, with its value
 * @param statedPlan empty for a caller who has none
 */
record EngineAttempt(
        @Transient EngineRateLimiter limiter,
        @Transient String rule,
        @Transient @Nullable String key,
        @Transient List<Caller.Value> caller,
        @Transient @Nullable String statedPlan,
        @Transient long units,
        @Transient @Nullable Duration statedMaxWait)
        implements Attempt, CallOptions {
    // Longer than any period, and small enough for the stores' arithmetic.
    private static final Duration FOR_EVER = Duration.ofDays(400);

    @Override
    public Attempt key(@Nullable String given) {
        Assert.isTrue(caller.isEmpty(), "An attempt takes a key or a caller, not both");
        return new EngineAttempt(
                limiter, rule, Objects.requireNonNullElse(given, ""), caller, statedPlan, units, statedMaxWait);
    }

    @Override
    public Attempt caller(String source, @Nullable String value) {
        Assert.isNull(key, "An attempt takes a key or a caller, not both");
        List<Caller.Value> parts = Stream.concat(
                        caller.stream(), Stream.of(new Caller.Value(source, Objects.requireNonNullElse(value, ""))))
                .toList();
        return new EngineAttempt(
                limiter,
                rule,
                null,
                parts,
                Objects.requireNonNullElse(statedPlan, CallOptions.PLAN_NOT_GIVEN),
                units,
                statedMaxWait);
    }

    @Override
    public Attempt plan(@Nullable String plan) {
        return new EngineAttempt(limiter, rule, key, caller, plan == null ? "" : plan.strip(), units, statedMaxWait);
    }

    @Override
    public Attempt cost(long cost) {
        return new EngineAttempt(limiter, rule, key, caller, statedPlan, Claim.checkCost(cost), statedMaxWait);
    }

    @Override
    public Attempt maxWait(Duration maxWait) {
        Assert.isTrue(!maxWait.isNegative(), () -> "maxWait can't be negative, but was " + maxWait);
        return new EngineAttempt(
                limiter, rule, key, caller, statedPlan, units, maxWait.compareTo(FOR_EVER) > 0 ? FOR_EVER : maxWait);
    }

    @Override
    public boolean statesKey() {
        return key != null;
    }

    @Override
    public Caller statedKey(Callers callers) {
        return callers.of(Callers.given(key));
    }

    @Override
    public boolean statesCost() {
        return true;
    }

    @Override
    public long statedCost() {
        return units;
    }

    @Override
    public Decision acquire() {
        return limiter.acquire(this, CodeDecision::ask);
    }

    @Override
    public Decision reserve() {
        return limiter.acquire(this, CodeDecision::reserve);
    }

    @Override
    public CompletableFuture<Decision> acquireAsync() {
        return limiter.acquireAsync(this, CodeDecision::ask);
    }

    @Override
    public Decision peek() {
        return limiter.peek(this);
    }

    @Override
    public void reset() {
        limiter.reset(this);
    }

    @Override
    public void pause(Duration duration) {
        Assert.isTrue(!duration.isNegative(), () -> "A pause can't be negative, but was " + duration);
        limiter.pause(rule, duration);
    }

    /** A record's default text would show the caller in logs. */
    @Override
    public String toString() {
        return "An attempt under " + rule;
    }
}
