package dev.ratelimit.internal.api;

import dev.ratelimit.Attempt;
import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.caller.NamedCaller;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.rulebook.Terms;
import dev.ratelimit.internal.store.Claim;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** The entrance for code. */
public final class EngineRateLimiter implements RateLimiter {
    /** Asynchronous decisions that have not reached their callbacks yet. Any more don't wait for Redis or a turn. */
    public static final int MAX_PENDING = 100_000;

    private final Rulebook rulebook;
    private final Claims claims;
    private final Origins origins;
    private final Executor callbacks;
    private final Standings standings;
    private final UnaryOperator<String> addressKey;
    private final AtomicInteger pending = new AtomicInteger();

    /** {@code addressKey} gives what an address is counted as. */
    public EngineRateLimiter(
            Rulebook rulebook,
            Claims claims,
            Origins origins,
            Executor callbacks,
            Standings standings,
            UnaryOperator<String> addressKey) {
        this.rulebook = rulebook;
        this.claims = claims;
        this.origins = origins;
        this.callbacks = callbacks;
        this.standings = standings;
        this.addressKey = addressKey;
    }

    @Override
    public Decision tryAcquire(String rule, @Nullable String key, long cost) {
        return acquire(new EngineAttempt(this, rule, Callers.given(key), List.of(), null, Claim.checkCost(cost), null));
    }

    @Override
    public Attempt attempt(String rule) {
        return new EngineAttempt(this, rule, null, List.of(), null, 1, null);
    }

    private CallerContext contextOf(EngineAttempt attempt, ActiveRule rule, Origin origin) {
        return attempt.caller().isEmpty()
                ? origin.caller()
                : new NamedCaller(rule.rule(), attempt.caller(), addressKey);
    }

    private @Nullable Claim claimOf(EngineAttempt attempt, Origin origin) {
        ActiveRule rule = rulebook.get(attempt.rule());
        return claims.of(rule, contextOf(attempt, rule, origin), attempt.terms());
    }

    Decision acquire(EngineAttempt attempt) {
        EventLoops.warnIfCurrent("RateLimiter");
        Origin origin = origins.current();
        return origin.account().enterAlone(claimOf(attempt, origin), true).await();
    }

    Decision peek(EngineAttempt attempt) {
        EventLoops.warnIfCurrent("Attempt.peek");
        return standings.peek(claimOf(attempt, origins.current()));
    }

    void reset(EngineAttempt attempt) {
        EventLoops.warnIfCurrent("Attempt.reset");
        ActiveRule rule = rulebook.get(attempt.rule());
        CallerContext context = contextOf(attempt, rule, origins.current());
        Terms terms = attempt.terms();
        Caller caller = claims.callerOf(rule.rule(), context, terms);
        if (caller != null) {
            standings.reset(rule, caller, context, terms.plan());
        }
    }

    CompletableFuture<Decision> acquireAsync(EngineAttempt attempt) {
        boolean hasRoom = pending.incrementAndGet() <= MAX_PENDING;
        Origin origin = origins.current();
        CompletableFuture<Entry> entering;
        try {
            entering = EventLoops.read(origin, () -> sourcesOf(attempt), claims.mayBlock(), () -> {
                Entry entry = origin.account().enterAlone(claimOf(attempt, origin), hasRoom);
                if (!hasRoom) {
                    entry.stopWaiting();
                }
                return entry;
            });
        } catch (RuntimeException e) {
            entering = CompletableFuture.failedFuture(e);
        }
        CompletableFuture<Entry> decided = entering.isDone() && !entering.isCompletedExceptionally()
                ? entering.join().decided()
                : entering.thenCompose(Entry::decided);
        if (decided.isDone()) {
            pending.decrementAndGet();
            return decided.thenApply(Decision.class::cast);
        }
        ActiveRule rule = rulebook.find(attempt.rule());
        return deliver(
                entering,
                decided,
                attempt.patience() != null
                        || rule == null
                        || !rule.rule().maxWait().isZero());
    }

    private Collection<KeySource> sourcesOf(EngineAttempt attempt) {
        List<KeySource> sources = new ArrayList<>();
        if (attempt.caller().isEmpty()) {
            claims.addSources(rulebook.get(attempt.rule()).rule(), attempt.key() == null, sources);
        }
        return sources;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callbacks take both outcomes.
    private CompletableFuture<Decision> deliver(
            CompletableFuture<Entry> entering, CompletableFuture<Entry> decided, boolean mayWait) {
        CompletableFuture<Decision> result = new CompletableFuture<>();
        if (mayWait) {
            result.whenComplete((decision, cancelled) -> entering.thenAccept(Entry::stopWaiting));
        }
        decided.whenCompleteAsync(
                (entry, failure) -> {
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
