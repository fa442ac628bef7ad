package dev.ratelimit.internal.api;

import dev.ratelimit.Attempt;
import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.Claim;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** The entrance for code. */
public final class EngineRateLimiter implements RateLimiter {
    /** Asynchronous decisions that have not reached their callbacks yet. Any more don't wait for Redis or a turn. */
    public static final int MAX_PENDING = 100_000;

    private final Rulebook rulebook;
    private final Claims claims;
    private final Origins origins;
    private final Executor callbacks;
    private final AtomicInteger pending = new AtomicInteger();

    public EngineRateLimiter(Rulebook rulebook, Claims claims, Origins origins, Executor callbacks) {
        this.rulebook = rulebook;
        this.claims = claims;
        this.origins = origins;
        this.callbacks = callbacks;
    }

    @Override
    public Decision tryAcquire(String rule, @Nullable String key, long cost) {
        return new EngineAttempt(rule, true, key, Claim.checkCost(cost)).acquire();
    }

    @Override
    public Attempt attempt(String rule) {
        return new EngineAttempt(rule, false, null, 1);
    }

    private final class EngineAttempt implements Attempt {
        private final String rule;
        private final boolean hasKey;
        private final @Nullable String key;
        private final long cost;

        EngineAttempt(String rule, boolean hasKey, @Nullable String key, long cost) {
            this.rule = rule;
            this.hasKey = hasKey;
            this.key = key;
            this.cost = cost;
        }

        @Override
        public Attempt key(@Nullable String given) {
            return new EngineAttempt(rule, true, given, cost);
        }

        @Override
        public Attempt cost(long units) {
            return new EngineAttempt(rule, hasKey, key, Claim.checkCost(units));
        }

        private Entry enter(boolean mayAskRedis) {
            Origin origin = origins.current();
            CallerContext context = origin.caller();
            Claim claim = claims.of(
                    rulebook.get(rule),
                    context,
                    hasKey ? () -> List.of(Callers.given(key, context)) : null,
                    () -> cost);
            return origin.account().enterAlone(claim, mayAskRedis);
        }

        @Override
        public Decision acquire() {
            return enter(true).await();
        }

        @Override
        public CompletableFuture<Decision> acquireAsync() {
            boolean hasRoom = pending.incrementAndGet() <= MAX_PENDING;
            Entry entry;
            try {
                entry = enter(hasRoom);
            } catch (RuntimeException e) {
                pending.decrementAndGet();
                return CompletableFuture.failedFuture(e);
            }
            if (!hasRoom) {
                entry.stopWaiting();
            }
            if (entry.decided().isDone()) {
                pending.decrementAndGet();
                return entry.decided().thenApply(Decision.class::cast);
            }
            return deliver(entry);
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callbacks take both outcomes.
    private CompletableFuture<Decision> deliver(Entry entry) {
        CompletableFuture<Decision> result = new CompletableFuture<>();
        result.whenComplete((decision, cancelled) -> entry.stopWaiting());
        entry.decided()
                .whenCompleteAsync(
                        (decided, failure) -> {
                            pending.decrementAndGet();
                            if (failure != null) {
                                result.completeExceptionally(failure);
                            } else if (!result.complete(entry)) {
                                entry.abandoned();
                            }
                        },
                        callbacks);
        return result;
    }
}
