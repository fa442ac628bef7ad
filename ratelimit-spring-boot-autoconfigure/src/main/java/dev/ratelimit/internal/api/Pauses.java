package dev.ratelimit.internal.api;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.engine.VerdictView;
import dev.ratelimit.internal.rule.LimitGrammar;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Stores;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** The pauses that servers have asked of a rule's outgoing calls. All nodes share them, and in an outage each keeps its own. */
public final class Pauses {
    /** Both kinds of client count against this one bucket of their rule. */
    public static final String KEY = Callers.OUTGOING.text();

    private final Rulebook rulebook;
    private final Stores stores;
    private final Caller caller;
    private final MicroClock clock;
    private final Executor callbacks;
    private final Map<String, Long> endsAtMicrosByRule = new ConcurrentHashMap<>();
    private final Set<String> pausedByCode = ConcurrentHashMap.newKeySet();

    public Pauses(Rulebook rulebook, Stores stores, Callers callers, MicroClock clock, Executor callbacks) {
        this.rulebook = rulebook;
        this.stores = stores;
        this.caller = callers.of(Callers.given(KEY));
        this.clock = clock;
        this.callbacks = callbacks;
    }

    /** Null for a limiter of the application's own, or while rate limiting is switched off. */
    public static @Nullable Pauses of(RateLimiter limiter) {
        return limiter instanceof EngineRateLimiter own ? own.pauses() : null;
    }

    /** A longer pause is cut to the longest wait, so that one wrong header can't stop all calls for good. */
    public CompletableFuture<?> begin(String rule, Duration asked) {
        long micros = MicroClock.micros(asked.compareTo(LimitGrammar.MAX_WAIT) > 0 ? LimitGrammar.MAX_WAIT : asked);
        endsAtMicrosByRule.merge(rule, clock.nowMicros() + micros, Math::max);
        return micros == 0 ? completedFuture(true) : send(Command.Op.CHARGE, rulebook.lastInForce(rule), micros);
    }

    /** As {@link #begin}, and from now on all of this node's calls under the rule look for a pause. */
    CompletableFuture<?> beginForAllKeys(String rule, Duration asked) {
        pausedByCode.add(rulebook.get(rule).rule().name());
        return begin(rule, asked);
    }

    /** How long the rule itself lets a call wait for its turn. */
    public Duration maxWaitOf(String rule) {
        return rulebook.get(rule).rule().maxWait();
    }

    /** Looking for a pause takes a call to the store, which a rule that is never paused must not pay. */
    boolean mayHold(EngineAttempt attempt) {
        return KEY.equals(attempt.key()) || (!pausedByCode.isEmpty() && pausedByCode.contains(attempt.rule()));
    }

    /** For a call whose turn has come. Gives that decision, or gives the turn back and refuses until the pause is over. */
    CompletableFuture<Decision> unlessPaused(String rule, Decision turn) {
        return !turn.isAllowed()
                ? completedFuture(turn)
                : refusal(rule).thenApply(refusal -> {
                    refusal.ifPresent(paused -> giveBack(turn));
                    return refusal.orElse(turn);
                });
    }

    /** The same for a turn that is still to come. Cancelling the result gives back what was taken. */
    @SuppressWarnings("FutureReturnValueIgnored") // The result carries both outcomes.
    CompletableFuture<Decision> unlessPaused(String rule, CompletableFuture<Decision> coming) {
        CompletableFuture<Decision> result = new CompletableFuture<>();
        coming.thenCompose(turn -> unlessPaused(rule, turn)).whenComplete((decision, failure) -> {
            if (failure != null) {
                result.completeExceptionally(failure);
            } else if (!result.complete(decision)) {
                giveBack(decision);
            }
        });
        result.whenComplete((given, cancelled) -> coming.cancel(false));
        return result;
    }

    static void giveBack(Decision turn) {
        turn.settle(0);
        turn.close();
    }

    /** Gives a refusal that lasts as long as the rule's pause, if there is one. */
    private CompletableFuture<Optional<Decision>> refusal(String rule) {
        ActiveRule active = rulebook.lastInForce(rule);
        if (active.mode() != Mode.ENFORCE) {
            return completedFuture(Optional.empty());
        }
        return send(Command.Op.PEEK, active, 1).thenApply(sharedMicros -> {
            long now = clock.nowMicros();
            long micros = Math.max(sharedMicros, endsAtMicrosByRule.getOrDefault(rule, now) - now);
            return micros == 0 ? Optional.empty() : Optional.of(refusal(active, micros, now));
        });
    }

    private Decision refusal(ActiveRule active, long micros, long nowMicros) {
        LimitBucket closed = LimitBucket.closed(active.rule().name());
        Budget budget = Budget.of(
                active.rule(), List.of(closed), null, false, active.standard().counts(), List.of());
        return new VerdictView(List.of(Verdict.refusedFor(new Claim(budget, caller, 1, true), micros, nowMicros)));
    }

    /**
     * Returns the microseconds of the pause that remain in the store. The future never completes on the thread that
     * reads the store.
     */
    private CompletableFuture<Long> send(Command.Op op, ActiveRule rule, long micros) {
        CompletableFuture<List<Reading>> answer = stores.of(rule.rule())
                .backend()
                .submit(Command.on(op, caller, List.of(rulebook.budgets().pause(rule.rule(), micros)), 1));
        return answer.handleAsync(
                (readings, unavailable) ->
                        readings == null ? 0 : readings.get(0).waitMicros(),
                answer.isDone() ? Runnable::run : callbacks);
    }
}
