package dev.ratelimit.internal.api;

import dev.ratelimit.Attempt;
import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.account.CodeDecision;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.NamedCaller;
import dev.ratelimit.internal.engine.Router;
import dev.ratelimit.internal.engine.VerdictView;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.rule.Count;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Resets;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.FoundCaller;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.beans.Transient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * The entrance for code. Each attempt becomes one claim, which a {@link CodeDecision} puts to the current origin's
 * account. The components are transient, so that no JSON library writes them.
 *
 * @param addressKey gives what an address is counted as
 */
public record EngineRateLimiter(
        @Transient Rulebook rulebook,
        @Transient Claims claims,
        @Transient Origins origins,
        @Transient Executor callbacks,
        @Transient Resets resets,
        @Transient UnaryOperator<String> addressKey,
        @Transient Pauses pauses,
        @Transient AtomicInteger pending)
        implements RateLimiter {
    /**
     * The most asynchronous decisions that may be waiting for their callbacks. Further ones are answered without
     * waiting for the store or a turn.
     */
    public static final int MAX_PENDING = 100_000;

    @Override
    public Decision tryAcquire(String rule, @Nullable String key, long cost) {
        return acquire(
                new EngineAttempt(
                        this, rule, Objects.requireNonNullElse(key, ""), List.of(), null, Claim.checkCost(cost), null),
                CodeDecision::ask);
    }

    @Override
    public Attempt attempt(String rule) {
        return new EngineAttempt(this, rule, null, List.of(), null, 1, null);
    }

    /** A record's default text would show all the rules. */
    @Override
    public String toString() {
        return "The rate limiter";
    }

    private CallerContext contextOf(EngineAttempt attempt, ActiveRule rule, Origin origin) {
        return attempt.caller().isEmpty() ? origin.caller() : NamedCaller.of(rule.rule(), attempt.caller(), addressKey);
    }

    private @Nullable Claim claimOf(EngineAttempt attempt, Origin origin) {
        ActiveRule rule = rulebook.get(attempt.rule());
        return claims.of(rule, contextOf(attempt, rule, origin), attempt);
    }

    /**
     * The claim for an attempt that is to be charged. Code doesn't tell the limiter how its call ends, so the call
     * counts at once, whatever the rule's {@code count}.
     */
    private @Nullable Claim chargeOf(EngineAttempt attempt, Origin origin) {
        Claim claim = claimOf(attempt, origin);
        if (claim == null || !claim.rule().countsOutcome()) {
            return claim;
        }
        Rule rule = claim.rule();
        // If the rule has a match, the setting is meant for its requests and needs no warning.
        if (rule.match().isEmpty()) {
            rulebook.warnings()
                    .raise(
                            rule.name(),
                            "code",
                            () -> rule.about(rule.count() == Count.ALL ? "reset-on-success" : "count")
                                    + "RateLimiter doesn't know how"
                                    + " a call ends, so each of its calls counts. Use @RateLimited, or call settle(0) or reset() yourself"
                                    + " and remove the setting.");
        }
        return claim.budget().inFlight() == null
                ? claim
                : claim.with(claim.budget().withoutInFlight(), claim.cost());
    }

    Decision acquire(EngineAttempt attempt, BiConsumer<CodeDecision, @Nullable Claim> ask) {
        EventLoops.warnIfCurrent("RateLimiter", rulebook.warnings());
        Origin origin = origins.current();
        CodeDecision decision = new CodeDecision(origin.account(), CodeDecision.Patience.BLOCKS);
        ask.accept(decision, chargeOf(attempt, origin));
        decision.await();
        return unlessPaused(attempt, decision);
    }

    private Decision unlessPaused(EngineAttempt attempt, Decision turn) {
        return pauses.mayHold(attempt)
                ? pauses.unlessPaused(attempt.rule(), turn).join()
                : turn;
    }

    /** A client's callback may run on an event loop, which must not wait for the store. */
    void pause(String rule, Duration duration) {
        CompletableFuture<?> shared = pauses.beginForAllKeys(rule, duration);
        if (!EventLoops.isCurrent()) {
            shared.join();
        }
    }

    /** As {@link Attempt#reserve}, with no thread waiting. For an entrance of the limiter's own, which always settles. */
    public static CompletableFuture<Decision> reserveAsync(Attempt attempt) {
        return attempt instanceof EngineAttempt own
                ? own.limiter().acquireAsync(own, CodeDecision::reserve)
                : attempt.acquireAsync();
    }

    Decision peek(EngineAttempt attempt) {
        EventLoops.warnIfCurrent("Attempt.peek", rulebook.warnings());
        Claim claim = claimOf(attempt, origins.current());
        return unlessPaused(
                attempt,
                claim == null
                        ? VerdictView.FREE
                        : new VerdictView(List.of(
                                new Router(resets.admin().stores()).peek(claim).join())));
    }

    void reset(EngineAttempt attempt) {
        EventLoops.warnIfCurrent("Attempt.reset", rulebook.warnings());
        ActiveRule rule = rulebook.get(attempt.rule());
        Caller caller;
        String plan = attempt.statedPlan();
        if (attempt.caller().size() == 1 && rule.rule().key().size() > 1) {
            Caller.Value part = NamedCaller.partOf(rule.rule(), attempt.caller().get(0), addressKey);
            caller = part == null ? null : resets.callers().of(part);
        } else {
            CallerContext context = contextOf(attempt, rule, origins.current());
            caller = claims.callerOf(rule, context, attempt);
            plan = resets.budgets().planOf(rule, context, plan);
        }
        try {
            if (caller != null && resets.clear(rule, caller, plan, false).size() >= FoundCaller.MAX) {
                throw new IllegalStateException("Under rule '" + attempt.rule() + "' " + FoundCaller.MAX
                        + " callers with that part were cleared, and there may be more. Give their whole keys.");
            }
        } catch (StoreUnavailableException e) {
            throw new IllegalStateException(
                    "The store is unavailable, so the count under rule '" + attempt.rule()
                            + "' was cleared on this node only. Try again later.",
                    e.getCause());
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The delivery carries both outcomes.
    CompletableFuture<Decision> acquireAsync(EngineAttempt attempt, BiConsumer<CodeDecision, @Nullable Claim> ask) {
        Origin origin = origins.current();
        boolean hasRoom = pending.get() < MAX_PENDING;
        CodeDecision decision = new CodeDecision(
                origin.account(), hasRoom ? CodeDecision.Patience.CALLS_BACK : CodeDecision.Patience.NONE);
        Delivery delivery = new Delivery(decision);
        try {
            Executor reader = EventLoops.readerOf(
                    origin,
                    () -> sourcesOf(attempt),
                    claims.mayBlock(rulebook.get(attempt.rule()).rule()));
            if (reader == null) {
                ask.accept(decision, chargeOf(attempt, origin));
            } else {
                CompletableFuture.runAsync(() -> ask.accept(decision, chargeOf(attempt, origin)), reader)
                        .exceptionally(failure -> {
                            decision.failed(failure);
                            return null;
                        });
            }
        } catch (RuntimeException e) {
            return CompletableFuture.failedFuture(e);
        }
        if (decision.isDecided()) {
            delivery.deliver();
        } else {
            pending.incrementAndGet();
            if (attempt.statedMaxWait() != null
                    || !rulebook.lastInForce(attempt.rule()).rule().maxWait().isZero()) {
                delivery.whenComplete((given, cancelled) -> decision.stopWaiting());
            }
            decision.whenDecided(() -> callbacks.execute(delivery));
        }
        return pauses.mayHold(attempt) ? pauses.unlessPaused(attempt.rule(), delivery) : delivery;
    }

    private Collection<KeySource> sourcesOf(EngineAttempt attempt) {
        List<KeySource> sources = new ArrayList<>();
        if (attempt.caller().isEmpty()) {
            claims.addSources(rulebook.get(attempt.rule()).rule(), attempt.key() == null, sources);
        }
        return sources;
    }

    /**
     * The future of an asynchronous decision. If the application completes or cancels it first, the charge is refunded.
     */
    private final class Delivery extends CompletableFuture<Decision> implements Runnable {
        private final CodeDecision decision;

        Delivery(CodeDecision decision) {
            this.decision = decision;
        }

        @Override
        public void run() {
            pending.decrementAndGet();
            deliver();
        }

        void deliver() {
            Throwable fault = decision.fault();
            if (fault != null) {
                completeExceptionally(fault);
            } else if (!complete(decision)) {
                Pauses.giveBack(decision);
            }
        }
    }
}
