package dev.ratelimit;

import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** An attempt on a limiter that has only {@code tryAcquire}, such as a test's lambda. */
record PlainAttempt(
        RateLimiter limiter, String rule, @Nullable String givenKey, long units) implements Attempt {
    @Override
    public Attempt key(@Nullable String key) {
        return new PlainAttempt(limiter, rule, key, units);
    }

    @Override
    public Attempt cost(long cost) {
        Assert.isTrue(cost >= 0, () -> "A cost can't be negative, but was " + cost);
        return new PlainAttempt(limiter, rule, givenKey, cost);
    }

    @Override
    public Decision acquire() {
        return limiter.tryAcquire(rule, givenKey, units);
    }

    @Override
    public CompletableFuture<Decision> acquireAsync() {
        return CompletableFuture.supplyAsync(this::acquire, Runnable::run);
    }
}
