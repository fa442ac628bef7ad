package dev.ratelimit;

import java.beans.Transient;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** An attempt on a limiter that has only {@code tryAcquire}, such as a test's lambda. It has no plans and no state. */
record PlainAttempt(
        @Transient RateLimiter limiter,
        @Transient String rule,
        @Transient @Nullable String givenKey,
        @Transient long units)
        implements Attempt {

    @Override
    public Attempt key(@Nullable String key) {
        return new PlainAttempt(limiter, rule, key, units);
    }

    @Override
    public Attempt caller(String source, @Nullable String value) {
        return key(givenKey == null ? value : givenKey + "&" + value);
    }

    @Override
    public Attempt plan(@Nullable String plan) {
        return this;
    }

    @Override
    public Attempt cost(long cost) {
        Assert.isTrue(cost >= 0, () -> "A cost can't be negative, but was " + cost);
        return new PlainAttempt(limiter, rule, givenKey, cost);
    }

    @Override
    public Attempt maxWait(Duration maxWait) {
        Assert.isTrue(!maxWait.isNegative(), () -> "maxWait can't be negative, but was " + maxWait);
        return this;
    }

    @Override
    public Decision acquire() {
        return limiter.tryAcquire(rule, givenKey, units);
    }

    @Override
    public CompletableFuture<Decision> acquireAsync() {
        return CompletableFuture.supplyAsync(this::acquire, Runnable::run);
    }

    @Override
    public Decision peek() {
        try (Decision free = limiter.tryAcquire(rule, givenKey, 0)) {
            return free;
        }
    }

    @Override
    public void reset() {}

    @Override
    public void pause(Duration duration) {
        Assert.isTrue(!duration.isNegative(), () -> "A pause can't be negative, but was " + duration);
    }

    @Override
    public Decision reserve() {
        return acquire();
    }

    /** The record's own would show the caller. */
    @Override
    public String toString() {
        return "An attempt under " + rule;
    }
}
